// A module of its own keeps the archived Connect out of Muster's. The end-to-end tests build it in a
// workspace with the checkout, which supplies the messages and protobuf.
module github.com/podmuster/muster/test/oldconnect

go 1.26.0

require github.com/bufbuild/connect-go v1.10.0
