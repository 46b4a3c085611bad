// Recovers from three faults, after a line of input.
package main

import "fmt"

var nowhere *int

// Its very first instruction faults.
//
//go:noinline
func store(place *int) {
	*place = 1
}

//go:noinline
func fault() {
	defer func() { recover() }()
	store(nowhere)
}

func main() {
	fmt.Println("ready")
	fmt.Scanln()
	for i := 0; i < 3; i++ {
		fault()
	}
}
