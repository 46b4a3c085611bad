// Prints "ready", then goes from Go to C and back twice, over and over. The argument says what else
// happens:
//
//	cross   nothing, so that most of the time goes into changing stacks
//	grow    each round has a new goroutine, whose stack grows inside the inner call from C
//	signal  the innermost C function raises a signal, whose handler computes
//	thread  the rounds are begun by a thread that C has started
//	wait    the inner Go function prints its callers, and the innermost C function reads a line
package main

/*
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#define OWN_FRAME static __attribute__((noipa))

void goOuter(void);
void goInner(void);

// Go's own thread-local variable is then not where it is in other programs.
static __thread volatile long counts[8];

OWN_FRAME void c_outer(void) { goOuter(); counts[0]++; }
OWN_FRAME void c_inner(void) { goInner(); counts[1]++; }
OWN_FRAME void c_leaf(int rounds) { while (rounds--) counts[2]++; }
OWN_FRAME void c_handler(int number) { for (int i = 0; i < 100000; i++) counts[3]++; }
OWN_FRAME void c_raise(void) { raise(SIGUSR1); counts[4]++; }
OWN_FRAME void c_wait(void) { char byte; counts[5] += read(0, &byte, 1); }
OWN_FRAME void *c_thread(void *unused) { for (;;) c_outer(); }

static void handle_signal(void) {
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = c_handler, .sa_flags = SA_ONSTACK }, 0);
}

static void start_thread(void) {
	pthread_t thread;
	pthread_create(&thread, 0, c_thread, 0);
}
*/
import "C"

import (
	"fmt"
	"os"
	"runtime"
	"time"
)

var scene = os.Args[1]
var sink int

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
	}
	sink++
}

//go:noinline
func printCallersAndWait() {
	addresses := make([]uintptr, 100)
	frames := runtime.CallersFrames(addresses[:runtime.Callers(2, addresses)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Println(frame.Function, frame.File, frame.Line)
	}
	fmt.Println("waiting")
	C.c_wait()
}

//export goInner
func goInner() {
	switch scene {
	case "grow":
		descend(300)
	case "signal":
		C.c_raise()
	case "wait":
		printCallersAndWait()
	}
	C.c_leaf(20)
}

//export goOuter
func goOuter() {
	C.c_inner()
}

//go:noinline
func enter() {
	C.c_outer()
}

func inlinedTwice() {
	enter()
}

func inlinedOnce() {
	inlinedTwice()
}

//go:noinline
func round(done chan bool) {
	inlinedOnce()
	done <- true
}

func main() {
	done := make(chan bool, 1)
	C.handle_signal()
	fmt.Println("ready")
	if scene == "thread" {
		C.start_thread()
		time.Sleep(time.Hour)
	}
	for {
		if scene == "grow" {
			go round(done)
		} else {
			round(done)
		}
		<-done
	}
}
