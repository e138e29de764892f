// Launch starts a gang of two pods through the API, and follows it until it is up or has ended.
//
//	MUSTER_SERVER=$(muster local url) MUSTER_TOKEN=$(muster local token) go run ./examples/launch
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
)

func main() {
	namespace := flag.String("n", "default", "namespace")
	name := flag.String("name", "hello", "the cluster's name")
	image := flag.String("image", "busybox:1.37", "an image that has a shell")
	flag.Parse()
	log.SetFlags(0)

	server, token := os.Getenv("MUSTER_SERVER"), os.Getenv("MUSTER_TOKEN")
	if server == "" || token == "" {
		log.Fatal("set MUSTER_SERVER=$(muster local url) and MUSTER_TOKEN=$(muster local token)")
	}
	client := musterv1connect.NewClusterServiceClient(bearer(token), server)
	ctx := context.Background()
	cluster, err := launch(ctx, client, *namespace, *name, *image)
	if err != nil {
		log.Fatal(err)
	}
	if cluster, err = follow(ctx, client, cluster); err != nil {
		log.Fatal(err)
	}
	if cluster.GetState() != musterv1.State_STATE_UP {
		diagnosis := cluster.GetDiagnosis()
		log.Fatalf("%s: %s\n%s", diagnosis.GetCause(), diagnosis.GetMessage(), diagnosis.GetHint())
	}
}

// bearer is an HTTP client that presents a token.
type bearer string

func (token bearer) Do(request *http.Request) (*http.Response, error) {
	request.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultClient.Do(request)
}

func launch(ctx context.Context, client musterv1connect.ClusterServiceClient, namespace, name, image string) (*musterv1.Cluster, error) {
	template, err := structpb.NewStruct(map[string]any{
		"spec": map[string]any{"containers": []any{map[string]any{"name": "main", "image": image}}},
	})
	if err != nil {
		return nil, err
	}
	response, err := client.LaunchCluster(ctx, &musterv1.LaunchClusterRequest{
		Namespace: namespace,
		Name:      name,
		// With an ID, sending this request again can never launch twice.
		RequestId: rand.Text(),
		Spec: &musterv1.ClusterSpec{Groups: []*musterv1.Group{{
			Name: "worker", Replicas: proto.Int32(2), Setup: `echo "rank $MUSTER_RANK of $MUSTER_SIZE"`, Template: template,
		}}},
	})
	return response.GetCluster(), err
}

// follow prints each status, and returns the first that is not INIT.
func follow(ctx context.Context, client musterv1connect.ClusterServiceClient, cluster *musterv1.Cluster) (*musterv1.Cluster, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := client.WatchClusters(ctx, &musterv1.WatchClustersRequest{
		Namespace: cluster.GetNamespace(), Name: cluster.GetName(), AfterRevision: cluster.GetRevision(),
	})
	if err != nil {
		return nil, err
	}
	for cluster.GetState() == musterv1.State_STATE_INIT {
		fmt.Printf("%s %d/%d ready\n", cluster.GetStage(), cluster.GetReady(), cluster.GetDesired())
		if !stream.Receive() {
			// A program that must outlast the server would watch again, from cluster's revision.
			return nil, cmp.Or(stream.Err(), errors.New("the watch ended"))
		}
		cluster = cmp.Or(stream.Msg().GetCluster(), cluster)
	}
	fmt.Printf("%s %d/%d ready\n", cluster.GetState(), cluster.GetReady(), cluster.GetDesired())
	return cluster, nil
}
