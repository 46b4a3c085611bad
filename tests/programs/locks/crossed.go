// Two goroutines, each on a thread of its own, that want each other's mutex.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"time"
)

func main() {
	var locks [2]sync.Mutex
	var taken sync.WaitGroup

	taken.Add(len(locks))
	for i := range locks {
		go func(own int) {
			runtime.LockOSThread()
			locks[own].Lock()
			taken.Done()
			taken.Wait()
			locks[1-own].Lock()
		}(i)
	}
	taken.Wait()
	fmt.Println("ready")
	time.Sleep(time.Hour)
}
