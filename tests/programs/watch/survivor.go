// Recovers from three faults, after a line of input.
package main

import "fmt"

var nowhere *int

//go:noinline
func fault() {
	defer func() { recover() }()
	*nowhere = 1
}

func main() {
	fmt.Println("ready")
	fmt.Scanln()
	for i := 0; i < 3; i++ {
		fault()
	}
}
