// Writes its own CPU and allocation profiles, with inlined calls and labels, as Go programs do.
package main

import (
	"context"
	"os"
	"runtime"
	"runtime/pprof"
	"syscall"
)

var kept [][]byte

func allocate(size int) { kept = append(kept[:0], make([]byte, size)) }

func work(context.Context) {
	var usage syscall.Rusage
	for usage.Utime.Nano() < 300e6 {
		for size := 1; size < 1<<16; size *= 2 {
			allocate(size)
		}
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
}

func main() {
	cpu, _ := os.Create("cpu.pprof")
	pprof.StartCPUProfile(cpu)
	pprof.Do(context.Background(), pprof.Labels("job", "fill"), work)
	pprof.StopCPUProfile()

	allocations, _ := os.Create("allocs.pprof")
	runtime.GC()
	pprof.Lookup("allocs").WriteTo(allocations, 0)

	for _, name := range []string{"allocs", "goroutine", "mutex"} {
		legacy, _ := os.Create(name + ".txt")
		pprof.Lookup(name).WriteTo(legacy, 1)
	}
}
