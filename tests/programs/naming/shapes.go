// Spends its time in a method, called by a function whose name looks like a C compiler's suffix.
package main

import "syscall"

type Shape struct{ value uint64 }

//go:noinline
func (shape *Shape) spin() {
	for shape.value != 7 {
		shape.value ^= 1
	}
}

//go:noinline
func cold() {
	new(Shape).spin()
}

func main() {
	syscall.Write(1, []byte("ready\n"))
	cold()
}
