package auth

import (
	"crypto/subtle"
	"net/http"
	"strings"
)

// CheckOwnToken is for a server that has one token of its own, and does not ask Kubernetes.
func CheckOwnToken(request *http.Request, own string) error {
	sent := bearerToken(request)
	if sent == "" {
		return refused("send this server's token in the Authorization header, after Bearer; `muster local token` prints it for the user who runs the server").refusal
	}
	// Digests have one length, so the time that this takes says nothing about the token.
	if subtle.ConstantTimeCompare([]byte(digest([]byte(sent))), []byte(digest([]byte(own)))) != 1 {
		return refused("the token is not this server's, which may have made a new one when it started; `muster local token` prints it for the user who runs the server").refusal
	}
	return nil
}

// bearerToken is empty if the request has none.
func bearerToken(request *http.Request) string {
	scheme, token, _ := strings.Cut(request.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(token)
}
