// Prints "ready", then is busy in a goroutine, below outer > middle: computing, computing on a 40 KB
// stack, making garbage, which keeps the runtime busy on its system stacks, growing new stacks,
// reading the clock, or taking turns with other goroutines.
//
// usage: unwind_go compute|allocate|deep|grow|clock|yield
package main

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

var sink int
var garbage []*int

//go:noinline
func compute() {
	for i := 0; i < 1000000; i++ {
		sink += i
	}
}

//go:noinline
func allocate() {
	garbage = make([]*int, 1000)
	for i := range garbage {
		garbage[i] = new(int)
	}
}

//go:noinline
func recurse(depth int) {
	var padding [1000]byte
	if depth > 1 {
		recurse(depth - 1)
	} else {
		compute()
	}
	keep(&padding)
}

//go:noinline
func keep(bytes *[1000]byte) {
	sink += int(bytes[0])
}

func deep() {
	recurse(40)
}

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	}
	sink++
}

func grow() {
	done := make(chan bool)
	go func() {
		descend(500)
		done <- true
	}()
	<-done
}

func clock() {
	sink += time.Now().Nanosecond()
}

func yield() {
	runtime.Gosched()
}

//go:noinline
func middle(work func()) {
	work()
}

//go:noinline
func outer() {
	work := map[string]func(){
		"compute": compute, "allocate": allocate, "deep": deep, "grow": grow, "clock": clock,
		"yield": yield,
	}[os.Args[1]]
	for {
		middle(work)
	}
}

func main() {
	go outer()
	if os.Args[1] == "yield" {
		runtime.GOMAXPROCS(1)
		go outer()
	}
	fmt.Println("ready")
	time.Sleep(10 * time.Minute)
}
