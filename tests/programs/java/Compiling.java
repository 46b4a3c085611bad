import java.io.File;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import javax.tools.ToolProvider;

/** Has javac compile the sources in a folder, again and again. */
public class Compiling {
    public static void main(String[] arguments) {
        List<String> words = new ArrayList<>(Arrays.asList("-nowarn", "-proc:none", "-d", "."));
        for (File source : new File(arguments[0]).listFiles())
            words.add(source.getPath());
        System.out.println("ready");
        while (ToolProvider.getSystemJavaCompiler().run(null, null, System.out,
                                                        words.toArray(new String[0])) == 0)
            continue;
    }
}
