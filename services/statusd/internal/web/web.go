// Package web is statusd's read-only page. It is only files: the page gets all that it shows from the RPC.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"
)

//go:embed static/*.html static/*.css static/*.js static/*.svg
var files embed.FS

// policy is the second defence against pods' text, after dom.js. With no Trusted Types policy allowed,
// the browser refuses every attempt to parse a string as HTML.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes does not depend on the host's mime.types, since a browser runs no module with a wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Mount serves the page at / and its files under /static/. It takes no other path.
func Mount(mux *http.ServeMux) {
	entries, _ := files.ReadDir("static") // The compiler has checked that it is there.
	for _, entry := range entries {
		name := "static/" + entry.Name()
		if entry.Name() == "index.html" {
			mux.Handle("GET /{$}", file(name))
		} else {
			mux.Handle("GET /"+name, file(name))
		}
	}
}

func file(name string) http.Handler {
	content, _ := files.ReadFile(name) // ReadDir has named it.
	headers := map[string]string{
		"Content-Type": contentTypes[path.Ext(name)],
		// The browser asks each time, so that an upgrade never mixes old and new modules.
		"Cache-Control":                "no-cache",
		"ETag":                         fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)),
		"Content-Security-Policy":      policy,
		"X-Content-Type-Options":       "nosniff",
		"Referrer-Policy":              "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for header, value := range headers {
			w.Header().Set(header, value)
		}
		http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
	})
}
