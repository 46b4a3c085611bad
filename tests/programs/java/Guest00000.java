import java.util.function.LongUnaryOperator;

/** The template of Churn's classes. */
public class Guest00000 implements LongUnaryOperator {
    public long applyAsLong(long value) {
        return Churn.digit0(value) + 1;
    }
}
