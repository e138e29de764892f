package cli

import (
	"errors"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/encoding/protojson"

	musterv1 "github.com/podmuster/muster/gen/muster/v1"
)

func terminateTrain(req *musterv1.TerminateClusterRequest) (*musterv1.Cluster, error) {
	if req.GetName() != "train" {
		return nil, connect.NewError(connect.CodeNotFound, errors.New("no such cluster"))
	}
	return train(5, musterv1.State_STATE_TERMINATING), nil
}

const (
	terminatingText = "Cluster ml/train is TERMINATING.\n"
	terminatedText  = terminatingText + "Cluster ml/train is TERMINATED.\n"
)

func TestDown(t *testing.T) {
	last := train(7, musterv1.State_STATE_TERMINATED)
	server{terminate: terminateTrain, watch: sends(train(6, musterv1.State_STATE_TERMINATING), last)}.start(t)

	assert.Equal(t, result{stdout: terminatedText}, run(t, "down", "train"))
	assert.Equal(t, result{stdout: terminatingText}, run(t, "down", "train", "--wait=false"))
	assert.Equal(t, result{code: 1, stdout: terminatedText, stderr: "error: no such cluster\n"}, run(t, "down", "other", "train"))
	assert.Equal(t, result{stdout: terminatedText}, run(t, "down", "other", "train", "--ignore-not-found"))
	assert.JSONEq(t, protojson.Format(last), run(t, "down", "train", "-o", "json").stdout)
	assert.JSONEq(t, `{"clusters": [`+protojson.Format(last)+`]}`, run(t, "down", "train", "other", "-o", "json").stdout)
}

func TestDownEndsWhenTheNameIsTakenAgain(t *testing.T) {
	successor := train(9, musterv1.State_STATE_INIT)
	successor.Uid = "u2"
	server{terminate: terminateTrain, watch: sends(successor)}.start(t)
	assert.Equal(t, result{stdout: terminatedText}, run(t, "down", "train"))
}
