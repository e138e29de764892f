package api

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"go.uber.org/zap"

	"github.com/podmuster/muster/services/statusd/internal/auth"
)

// caller is whoever made a call. Its errors are ready to be returned to them.
type caller struct {
	// reviewed is nil if the server does not ask Kubernetes, and then whoever passed the gate may do anything.
	reviewed *auth.Caller
	logger   *zap.Logger
}

type callerKey struct{}

// callerOf panics in a handler that is not behind a gate, which is safer than a default.
func callerOf(ctx context.Context) caller { return ctx.Value(callerKey{}).(caller) }

func (c caller) name(ctx context.Context) (string, error) {
	if c.reviewed == nil {
		return "", nil
	}
	name, err := c.reviewed.Name(ctx)
	return name, c.answer(ctx, err)
}

// may takes an empty namespace to mean all.
func (c caller) may(ctx context.Context, right auth.Right, namespace string) (bool, error) {
	if c.reviewed == nil {
		return true, nil
	}
	allowed, err := c.reviewed.May(ctx, right, namespace)
	return allowed, c.answer(ctx, err)
}

func (c caller) answer(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, auth.ErrUnauthenticated):
		return connect.NewError(connect.CodeUnauthenticated, err)
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		// The details are for the operator: the caller may be a stranger.
		c.logger.Warn("cannot check a caller", zap.Error(err))
		return connect.NewError(connect.CodeUnavailable, errors.New("the server cannot check your credentials and rights with Kubernetes; its log says why"))
	}
}

// gate finds out who is calling, before any of the body is read.
type gate struct {
	// reviewer is nil if the server does not ask Kubernetes.
	reviewer *auth.Reviewer
	// token is what callers must send if there is no reviewer. With neither, anyone may call.
	token  string
	logger *zap.Logger
}

func (g gate) guard(path string, next http.Handler) (string, http.Handler) {
	refusals := connect.NewErrorWriter()
	return path, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		who, err := g.admit(r)
		if err == nil {
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, who)))
			return
		}
		if connect.CodeOf(err) == connect.CodeUnauthenticated {
			w.Header().Set("WWW-Authenticate", "Bearer")
		}
		_ = refusals.Write(w, r, err) // It fails only if the caller has gone.
	})
}

func (g gate) checkToken(r *http.Request) error {
	if g.token == "" {
		return nil
	}
	if err := auth.CheckOwnToken(r, g.token); err != nil {
		return connect.NewError(connect.CodeUnauthenticated, err)
	}
	return nil
}

func (g gate) admit(r *http.Request) (caller, error) {
	if g.reviewer == nil {
		return caller{}, g.checkToken(r)
	}
	who := caller{g.reviewer.Caller(r), g.logger}
	if _, err := who.name(r.Context()); err != nil {
		return who, err
	}
	for header := range r.Header {
		// Ignoring it would act with the rights that the caller meant to put aside.
		if strings.HasPrefix(header, "Impersonate-") {
			return who, connect.NewError(connect.CodePermissionDenied, errors.New("impersonation is not supported; use that user's own credentials"))
		}
	}
	return who, nil
}
