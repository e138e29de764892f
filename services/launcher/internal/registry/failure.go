package registry

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
)

// The errors here use a container runtime's words, so that package diagnose judges both alike.

// failure is an error in this package's own words, which are safe to show.
type failure string

func (f failure) Error() string { return string(f) }

const (
	errPlainHTTP failure = "server gave HTTP response to HTTPS client"
	errNotTLS    failure = "the answer does not look like a TLS handshake"
)

// refusal is a server's status, which may be different with other credentials.
type refusal struct {
	host   string
	status int
	detail string
}

func refused(a answer) *refusal {
	return &refusal{host: a.from.Host, status: a.status}
}

func (r *refusal) Error() string {
	return fmt.Sprintf("%q answered with status %s%s", r.host, statusText(r.status), r.detail)
}

func proxyRefusal(proxy *url.URL, status int) error {
	return failure(fmt.Sprintf("proxyconnect to %q was refused with %s", proxy.Host, statusText(status)))
}

// statusText ignores the server's own phrase, which could say anything.
func statusText(status int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))
}

// unreachable words the error of a request that got no usable answer.
func unreachable(ctx context.Context, target *url.URL, err error) error {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		// After a redirect, this is the URL that failed.
		if last, err := url.Parse(wrapper.URL); err == nil && last.Host != "" {
			target = last
		}
	}
	// The dial can notice the deadline before the context does.
	if ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) {
		if errors.Is(ctx.Err(), context.Canceled) {
			return ctx.Err()
		}
		return fmt.Errorf("no answer from %q within --resolve-timeout: %w", target.Host, context.DeadlineExceeded)
	}
	return fmt.Errorf("request to %q: %w", target.Host, safe(err))
}

// safe keeps only errors of known kinds. Those of net/http quote what the peer sent, and a user can
// name any server as a registry.
func safe(err error) error {
	if own, ok := errors.AsType[failure](err); ok {
		return own
	}
	op, isOp := errors.AsType[*net.OpError](err)
	if isOp && (op.Op == "proxyconnect" || strings.HasPrefix(op.Op, "socks")) {
		return fmt.Errorf("proxyconnect failed: %w", safe(op.Err))
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return fmt.Errorf("lookup %q: no such host", dns.Name)
		}
		return fmt.Errorf("lookup %q: temporary failure in name resolution", dns.Name)
	}
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificate
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return errNotTLS
	}
	switch {
	case errors.Is(err, http.ErrSchemeMismatch):
		return errPlainHTTP
	// Which of these a hang-up causes is a matter of timing.
	case errors.Is(err, io.EOF), errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return failure("connection reset or closed")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return io.ErrUnexpectedEOF
	case isOp:
		return op
	default:
		return failure("the answer is not a registry's")
	}
}
