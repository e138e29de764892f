package local

import (
	"crypto/rand"
	"errors"
	"strings"
)

// TokenVariable gives a server its token, and a client the one to present.
const TokenVariable = "MUSTER_TOKEN"

// madePrefix lets a client recognise a token that a server made, even after the server's record has gone.
const madePrefix = "muster_"

// NewToken returns a token that nobody can guess.
func NewToken() string { return madePrefix + rand.Text() }

// CheckToken refuses what a header cannot carry. Its error never repeats the token.
func CheckToken(token string) error {
	unfit := func(r rune) bool { return r <= ' ' || r > '~' }
	if strings.ContainsFunc(token, unfit) {
		return errors.New("a token has no spaces, line breaks or characters outside ASCII")
	}
	return nil
}
