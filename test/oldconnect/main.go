// Oldconnect calls Muster through github.com/bufbuild/connect-go. That path and connectrpc.com/connect
// panic when linked together, so running at all shows that the message package imports neither.
//
// It takes the server's URL as its argument, and a launch request as JSON on standard input. The token is in MUSTER_TOKEN.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/bufbuild/connect-go"
	"google.golang.org/protobuf/encoding/protojson"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: oldconnect URL <request.json")
	}
	if err := run(context.Background(), os.Args[1]+"/muster.v1.ClusterService/"); err != nil {
		log.Fatal(err)
	}
}

// withToken is an HTTP client that presents the server's token.
type withToken struct{}

func (withToken) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+os.Getenv("MUSTER_TOKEN"))
	return http.DefaultClient.Do(request)
}

func run(ctx context.Context, service string) error {
	launch := connect.NewClient[musterv1.LaunchClusterRequest, musterv1.LaunchClusterResponse](withToken{}, service+"LaunchCluster")
	terminate := connect.NewClient[musterv1.TerminateClusterRequest, musterv1.TerminateClusterResponse](withToken{}, service+"TerminateCluster")
	watch := connect.NewClient[musterv1.WatchClustersRequest, musterv1.WatchClustersResponse](withToken{}, service+"WatchClusters")

	data, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	request := &musterv1.LaunchClusterRequest{}
	if err := protojson.Unmarshal(data, request); err != nil {
		return err
	}
	launched, err := launch.CallUnary(ctx, connect.NewRequest(request))
	if err != nil {
		return err
	}
	fmt.Println("launch:", launched.Msg.GetCluster().GetState())

	request.Spec.KeepOnFailure = !request.Spec.KeepOnFailure
	_, err = launch.CallUnary(ctx, connect.NewRequest(request))
	fmt.Println("other spec:", connect.CodeOf(err))

	stream, err := watch.CallServerStream(ctx, connect.NewRequest(&musterv1.WatchClustersRequest{Namespace: request.Namespace, Name: request.Name}))
	if err != nil {
		return err
	}
	if _, err := terminate.CallUnary(ctx, connect.NewRequest(&musterv1.TerminateClusterRequest{Namespace: request.Namespace, Name: request.Name})); err != nil {
		return err
	}
	for stream.Receive() {
		if state := stream.Msg().GetCluster().GetState(); state == musterv1.State_STATE_TERMINATED {
			fmt.Println("watch:", state)
			return nil
		}
	}
	return stream.Err()
}
