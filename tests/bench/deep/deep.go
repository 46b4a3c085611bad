// Does what programs/deep.py does when it is gated, below the functions of a generated levels.go.
// usage: deep SECONDS
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"
)

func busy(seconds float64) float64 {
	start := time.Now()
	var last, stalled time.Duration
	for last.Seconds() < seconds {
		now := time.Since(start)
		if now-last > 5*time.Microsecond {
			stalled += now - last
		}
		last = now
	}
	return stalled.Seconds() / last.Seconds()
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	fmt.Println("ready")
	fmt.Scanln()
	fmt.Println("stalled", level1(seconds))
	fmt.Scanln()
}
