// Command natsd is a NATS server in a process of its own, so that the chaos test can kill and pause it.
// Its one argument is a configuration file.
package main

import (
	"log"
	"os"

	"github.com/nats-io/nats-server/v2/server"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: natsd FILE")
	}
	options, err := server.ProcessConfigFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	nats, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	nats.ConfigureLogger()
	nats.Start()
	nats.WaitForShutdown()
}
