//go:build !linux

package main

import "runtime"

func main() {
	fatal(cannotStart("it needs Linux, and this is " + runtime.GOOS))
}
