package registry

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

const (
	hub     = "docker.io"
	hubAPI  = "registry-1.docker.io"
	hubAuth = "auth.docker.io"

	maxRepository = 255

	hostLabel = `[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?`
	hostName  = hostLabel + `(\.` + hostLabel + `)*`
	pathPart  = `[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*`
)

// This is the runtime's grammar. That of go-containerregistry accepts names that no node can pull.
var (
	validHost       = regexp.MustCompile(`^(` + hostName + `|\[[a-fA-F0-9:]+\])(:\d+)?$`)
	validRepository = regexp.MustCompile(`^` + pathPart + `(/` + pathPart + `)*$`)
	validTag        = regexp.MustCompile(`^\w[\w.-]{0,127}$`)
	validDigest     = regexp.MustCompile(`^(sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128})$`)
	imageID         = regexp.MustCompile(`^[a-f0-9]{64}$`)

	errInvalidName = errors.New("invalid reference format")
)

// reference is an image's name with its defaults filled in.
type reference struct {
	// host may have a port.
	host, repository, tag, digest string
}

func parseReference(image string) (reference, error) {
	ref := reference{host: hub, tag: name.DefaultTag}
	rest, digest, pinned := strings.Cut(image, "@")
	ref.digest = digest
	if colon := strings.LastIndex(rest, ":"); colon > strings.LastIndex(rest, "/") {
		rest, ref.tag = rest[:colon], rest[colon+1:]
	}
	if first, path, ok := strings.Cut(rest, "/"); ok &&
		(strings.ContainsAny(first, ".:") || first == "localhost" || first != strings.ToLower(first)) {
		ref.host, rest = first, path
	}
	if (ref.host == hub || ref.host == name.DefaultRegistry) && !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	ref.repository = rest
	if !validHost.MatchString(ref.host) || !validRepository.MatchString(rest) || len(rest) > maxRepository ||
		!validTag.MatchString(ref.tag) || pinned && !validDigest.MatchString(digest) || imageID.MatchString(image) {
		return reference{}, errInvalidName
	}
	ref.host = canonical(ref.host)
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
	if host == name.DefaultRegistry || host == hubAPI {
		return hub
	}
	return host
}

func plain(host string) string {
	return strings.TrimSuffix(strings.ToLower(host), ".")
}
