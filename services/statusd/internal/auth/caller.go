package auth

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// maxTokenBytes is well above an OIDC token with hundreds of groups.
const maxTokenBytes = 64 << 10

// identity is the verdict on a credential: a user, or why there is none.
type identity struct {
	user authenticationv1.UserInfo
	// key differs if anything about the user does.
	key     string
	refusal error
}

func accepted(user authenticationv1.UserInfo) identity {
	return identity{user: user, key: digest(fmt.Appendf(nil, "%q %q %q %#v", user.Username, user.UID, user.Groups, user.Extra))}
}

func refused(format string, args ...any) identity {
	return identity{refusal: fmt.Errorf("%w: %s", ErrUnauthenticated, fmt.Sprintf(format, args...))}
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return string(sum[:])
}

// credential is a token or a certificate. Only its digest outlives the request.
type credential struct {
	key    string
	review func(context.Context) (identity, error)
}

// Caller is whoever sent a request. Each method checks the credentials again, so that a long call
// notices when they expire.
type Caller struct {
	reviewer    *Reviewer
	credentials []credential
}

// Caller takes the credentials from a request. As in Kubernetes, a certificate comes before a token.
func (r *Reviewer) Caller(request *http.Request) *Caller {
	caller := &Caller{reviewer: r}
	if request.TLS != nil && len(request.TLS.PeerCertificates) > 0 {
		caller.credentials = append(caller.credentials, r.certificate(request.TLS.PeerCertificates))
	}
	if token := bearerToken(request); token != "" {
		caller.credentials = append(caller.credentials, r.token(token))
	}
	return caller
}

// Name returns the caller's user name.
func (c *Caller) Name(ctx context.Context) (string, error) {
	who, err := c.identify(ctx)
	return who.user.Username, err
}

func (c *Caller) identify(ctx context.Context) (identity, error) {
	if len(c.credentials) == 0 {
		return identity{}, refused("send a Kubernetes token in the Authorization header, after Bearer").refusal
	}
	var refusals []error
	for _, credential := range c.credentials {
		who, err := c.reviewer.identities.get(ctx, credential.key, credential.review)
		if err != nil || who.refusal == nil {
			return who, err
		}
		refusals = append(refusals, who.refusal)
	}
	return identity{}, errors.Join(refusals...)
}

func (r *Reviewer) token(token string) credential {
	return credential{key: "token " + digest([]byte(token)), review: func(ctx context.Context) (identity, error) {
		if len(token) > maxTokenBytes {
			return refused("the token is too long"), nil
		}
		review, err := r.tokens.AuthenticationV1().TokenReviews().Create(ctx,
			&authenticationv1.TokenReview{Spec: authenticationv1.TokenReviewSpec{Token: token}}, metav1.CreateOptions{})
		switch {
		case err != nil:
			// This is logged, and a proxy's error page may quote the request.
			return identity{}, errors.New("ask Kubernetes whose token it is: " + strings.ReplaceAll(err.Error(), token, "[token]"))
		case !review.Status.Authenticated || review.Status.User.Username == "":
			return refused("Kubernetes does not accept the token; it may have expired, or be for another cluster or audience"), nil
		default:
			return accepted(review.Status.User), nil
		}
	}}
}
