package registry

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
)

const maxToken = 64 << 10

// challenge is a WWW-Authenticate header.
type challenge struct {
	scheme     string
	parameters map[string]string
}

var parameter = regexp.MustCompile(`(\w+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))`)

// challengeOf prefers a token to a password, and is empty if neither is asked for.
func challengeOf(header http.Header) challenge {
	var found challenge
	for _, value := range header.Values("WWW-Authenticate") {
		scheme, rest, _ := strings.Cut(strings.TrimSpace(value), " ")
		if scheme = strings.ToLower(scheme); found.scheme == "bearer" || scheme != "bearer" && scheme != "basic" {
			continue
		}
		found = challenge{scheme, map[string]string{}}
		for _, match := range parameter.FindAllStringSubmatch(rest, -1) {
			key := strings.ToLower(match[1])
			found.parameters[key] = cmp.Or(found.parameters[key], strings.ReplaceAll(match[2], `\`, ""), match[3])
		}
	}
	return found
}

// authorize returns the Authorization header that answers a 401.
func (l *lookup) authorize(ctx context.Context, unauthorized answer, c credential) (string, error) {
	var basic string
	if c != (credential{}) {
		basic = "Basic " + base64.StdEncoding.EncodeToString([]byte(c.username+":"+c.password))
	}
	switch asked := challengeOf(unauthorized.header); {
	case asked.scheme == "bearer":
		return l.token(ctx, asked, basic)
	case asked.scheme == "basic" && basic != "":
		return basic, nil
	default:
		return "", refused(unauthorized)
	}
}

func (l *lookup) token(ctx context.Context, asked challenge, basic string) (string, error) {
	realm, err := url.Parse(asked.parameters["realm"])
	if err != nil || realm.Host == "" {
		return "", failure("the registry asks for a token, but names no server for it")
	}
	query := realm.Query()
	// The challenge's scope differs from the image's name behind a redirect.
	query["scope"] = strings.Fields(cmp.Or(asked.parameters["scope"], "repository:"+l.ref.repository+":pull"))
	if service := asked.parameters["service"]; service != "" {
		query.Set("service", service)
	}
	realm.RawQuery = query.Encode()

	a, err := l.send(ctx, http.MethodGet, realm, basic, maxToken)
	if err == nil && a.status != http.StatusOK {
		err = refused(a)
	}
	if err != nil {
		return "", fmt.Errorf("failed to fetch a token: %w", err)
	}
	var granted struct {
		Token       string `json:"token"`
		AccessToken string `json:"access_token"`
	}
	if json.Unmarshal(a.body, &granted) != nil || granted.Token == "" && granted.AccessToken == "" {
		return "", fmt.Errorf("the answer of %q is not a token", a.from.Host)
	}
	return "Bearer " + cmp.Or(granted.AccessToken, granted.Token), nil
}
