package registry

import (
	"errors"
	"net/url"
	"strings"

	distribution "github.com/distribution/reference"
)

const (
	hub     = "docker.io"
	hubAPI  = "registry-1.docker.io"
	hubAuth = "auth.docker.io"
)

var errInvalidName = errors.New("invalid reference format")

// reference is an image's name with its defaults filled in.
type reference struct {
	// host may have a port.
	host, repository, tag, digest string
}

// parseReference has the runtime's grammar. That of go-containerregistry accepts names that no node can pull.
func parseReference(image string) (reference, error) {
	name, err := distribution.ParseNormalizedNamed(image)
	// The library's own errors quote the name, and it takes a host with an underscore for a path.
	if err != nil || distribution.Domain(name) == "" {
		return reference{}, errInvalidName
	}
	ref := reference{host: canonical(distribution.Domain(name)), repository: distribution.Path(name)}
	if pinned, ok := name.(distribution.Digested); ok {
		ref.digest = pinned.Digest().String()
	} else {
		ref.tag = distribution.TagNameOnly(name).(distribution.Tagged).Tag()
	}
	return ref, nil
}

// manifestURL is where the registry says what the tag stands for.
func (r reference) manifestURL() *url.URL {
	host := r.host
	if host == hub {
		host = hubAPI
	}
	return &url.URL{Scheme: "https", Host: host, Path: "/v2/" + r.repository + "/manifests/" + r.tag}
}

// canonical gives a host one spelling, and Docker Hub one name.
func canonical(host string) string {
	host = plain(host)
	if host == "index.docker.io" || host == hubAPI {
		return hub
	}
	return host
}

func plain(host string) string {
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
