// Package seed gives a package's random tests a new seed on every run, and prints it.
package seed

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

// Main is a TestMain that tries each property a number of times. The flag -rapid.seed repeats a run.
func Main(m *testing.M, checks int) {
	defaults := map[string]string{"rapid.seed": strconv.FormatUint(uint64(rand.Uint32())+1, 10), "rapid.checks": strconv.Itoa(checks), "rapid.nofailfile": "true"}
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	flag.Parse()
	fmt.Printf("-rapid.seed=%s\n", flag.Lookup("rapid.seed").Value)
	os.Exit(m.Run())
}
