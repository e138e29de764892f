package tunnel

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// DefaultNamespace is where the chart installs Muster.
const DefaultNamespace = "muster-system"

const (
	podPrefix = "muster-statusd-"
	// absentInARow ends the search. One or two replicas may be missing while they are replaced.
	absentInARow = 3
	// lookupTimeout is short, so that a stale kubeconfig does not keep the user waiting.
	lookupTimeout = 4 * time.Second
)

var (
	// ErrNotInstalled means that there is no statusd pod.
	ErrNotInstalled = errors.New("no statusd pod exists")
	// ErrForbidden cannot tell a missing right from a missing Muster, since the right comes with the installation.
	ErrForbidden = errors.New("you may not get statusd's pods")
	// ErrNotServing means that Muster is installed, but no replica took the connection.
	ErrNotServing = errors.New("no replica of statusd can be reached")
)

// replicas finds statusd's pods by name, since users may not list them.
type replicas struct {
	config    *rest.Config
	namespace string
	client    rest.Interface
	// These two explain a refusal.
	identity authenticationv1client.AuthenticationV1Interface
	access   authorizationv1client.AuthorizationV1Interface
}

func newReplicas(config *rest.Config, namespace string) (*replicas, error) {
	lookups := rest.CopyConfig(config)
	lookups.WarningHandler, lookups.QPS = rest.NoWarnings{}, -1
	lookups.Wrap(func(next http.RoundTripper) http.RoundTripper { return impatient{next} })
	core, err := corev1client.NewForConfig(lookups)
	if err != nil {
		return nil, err
	}
	identity, err := authenticationv1client.NewForConfig(lookups)
	if err != nil {
		return nil, err
	}
	access, err := authorizationv1client.NewForConfig(lookups)
	if err != nil {
		return nil, err
	}
	return &replicas{config: config, namespace: namespace, client: core.RESTClient(), identity: identity, access: access}, nil
}

// all ends with ErrForbidden if the user may not ask for any of the pods.
func (r *replicas) all(ctx context.Context) iter.Seq2[*corev1.Pod, error] {
	return func(yield func(*corev1.Pod, error) bool) {
		mayAsk := false
		for ordinal, absent := 0, 0; absent < absentInARow; ordinal++ {
			pod := &corev1.Pod{}
			err := r.client.Get().Namespace(r.namespace).Resource("pods").Name(podPrefix + strconv.Itoa(ordinal)).MaxRetries(0).Do(ctx).Into(pod)
			// The installation's Role names only as many pods as there are replicas, so everyone is refused the next.
			if apierrors.IsForbidden(err) {
				absent++
				continue
			}
			mayAsk = true
			if apierrors.IsNotFound(err) {
				absent++
				continue
			}
			absent = 0
			if !yield(pod, err) || err != nil {
				return
			}
		}
		if !mayAsk {
			yield(nil, ErrForbidden)
		}
	}
}

func (r *replicas) portForwardURL(pod string) *url.URL {
	return r.client.Post().Namespace(r.namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
}

func serving(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

// impatient bounds a request below the credentials' wrappers, so that the time a user takes to log in does not count.
type impatient struct{ next http.RoundTripper }

func (i impatient) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := (&http.Client{Transport: i.next, Timeout: lookupTimeout, CheckRedirect: NoRedirects}).Do(request)
	if os.IsTimeout(err) {
		return nil, fmt.Errorf("no answer in %s", lookupTimeout)
	}
	return response, errors.Unwrap(err) // The caller's client adds the URL.
}

// NoRedirects is an http.Client's CheckRedirect. Following one would take the credentials along.
func NoRedirects(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
