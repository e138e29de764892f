// Package local lets a user's commands find the servers that the same user runs on this machine.
//
// A port on loopback is open to every user of the machine, and once its server has gone, any of them may take it.
// So no client tries a port to see who is there. Instead each server publishes a [Record], in a file that only its
// user can read, and holds a lock on that file for as long as it holds its port. The kernel drops the lock however
// the server ends, so a record that is not locked is known to be out of date without a word to its address.
//
// For example, `muster serve` for https://a.invalid finds port 7420 taken, gets port 40123, and records that with
// its token. `muster status` reads the kubeconfig, finds the one locked record for https://a.invalid, and calls
// port 40123 with the token. If the server is then killed, the next command sends nothing to that port.
//
// clients/python/src/muster/_local.py reads the same files.
package local
