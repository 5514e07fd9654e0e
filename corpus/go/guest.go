// A JNI library in Go, for Guest.java. Its threads rest on each kind of stack that Go has.
package main

// #include <unistd.h>
import "C"

import (
	"syscall"
	"time"
	"unsafe"
)

// The goroutine parks, and its thread waits on the scheduler's stack.
//
//export Java_Guest_sleepInGo
func Java_Guest_sleepInGo(env, class unsafe.Pointer) {
	go func() { C.pause() }()
	go func() { syscall.Pause() }()
	time.Sleep(time.Hour)
}

// The thread stays on the goroutine's stack.
//
//export Java_Guest_pauseInGo
func Java_Guest_pauseInGo(env, class unsafe.Pointer) {
	for {
		syscall.Pause()
	}
}

// The thread goes from its own stack to the goroutine's, and back.
//
//export Java_Guest_pauseInC
func Java_Guest_pauseInC(env, class unsafe.Pointer) {
	for {
		C.pause()
	}
}

func main() {}
