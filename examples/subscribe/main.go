// Subscribe prints each status that Muster publishes on NATS.
//
//	NATS_URL=$(muster local nats) go run ./examples/subscribe
//	NATS_URL=tls://subscriber:PASSWORD@muster-nats.muster-system.svc:4222 NATS_CA=ca.crt go run ./examples/subscribe
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func main() {
	namespace := flag.String("n", "*", "namespace; * is all")
	flag.Parse()
	log.SetFlags(0)
	url := os.Getenv("NATS_URL")
	if url == "" {
		log.Fatal("set NATS_URL=$(muster local nats)")
	}
	log.Fatal(subscribe(url, os.Getenv("NATS_CA"), "muster.status."+*namespace+".*"))
}

// subscribe insists on TLS if it is given the file of a CA.
func subscribe(url, ca, subject string) error {
	var options []nats.Option
	if ca != "" {
		options = append(options, nats.RootCAs(ca))
	}
	conn, err := nats.Connect(url, options...)
	if err != nil {
		return err
	}
	defer conn.Close()
	subscription, err := conn.SubscribeSync(subject)
	if err != nil {
		return err
	}
	// From here on the server has the subscription.
	if err := conn.Flush(); err != nil {
		return err
	}
	log.Println("listening on", subject)

	// With several NATS servers, a message that was held up in one can arrive after a newer one.
	type source struct{ subject, epoch string }
	revisions := map[source]uint64{}
	for {
		message, err := subscription.NextMsgWithContext(context.Background())
		if err != nil {
			// The connection knows why it closed: a server that has restarted may have a new token.
			return cmp.Or(conn.LastError(), err)
		}
		// A key that is removed from the bucket is republished with no payload.
		if len(message.Data) == 0 {
			continue
		}
		var cluster musterv1.Cluster
		if err := proto.Unmarshal(message.Data, &cluster); err != nil {
			return err
		}
		from := source{message.Subject, message.Header.Get("Muster-Epoch")}
		if cluster.GetRevision() <= revisions[from] {
			continue
		}
		revisions[from] = cluster.GetRevision()
		fmt.Printf("%d %s/%s %s %d/%d ready\n", cluster.GetRevision(),
			cluster.GetNamespace(), cluster.GetName(), cluster.GetState(), cluster.GetReady(), cluster.GetDesired())
	}
}
