package api

import (
	"context"
	"fmt"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"

	"github.com/podmuster/muster/gen/muster/v1/musterv1connect"
	"github.com/podmuster/muster/internal/store/projection"
)

// health answers gRPC health checks.
type health struct {
	fleet *projection.Projection
}

func (h health) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	if request.Service != "" && request.Service != musterv1connect.ClusterServiceName {
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("unknown service %q", request.Service))
	}
	status := grpchealth.StatusServing
	if h.fleet.Ready() != nil {
		status = grpchealth.StatusNotServing
	}
	return &grpchealth.CheckResponse{Status: status}, nil
}
