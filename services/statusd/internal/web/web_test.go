package web

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func get(path, etag string) *httptest.ResponseRecorder {
	mux, response, request := http.NewServeMux(), httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, path, nil)
	Mount(mux)
	request.Header.Set("If-None-Match", etag)
	mux.ServeHTTP(response, request)
	return response
}

func TestFilesAreGuardedAndRevalidated(t *testing.T) {
	other := get("/static/dom.js", "").Header().Get("ETag")
	for path, kind := range map[string]string{"/": "text/html", "/static/main.js": "text/javascript", "/static/page.css": "text/css", "/static/icon.svg": "image/svg+xml"} {
		response := get(path, other)
		require.Equal(t, http.StatusOK, response.Code, path)
		header := response.Header()
		assert.Contains(t, header.Get("Content-Type"), kind)
		assert.Equal(t, "nosniff", header.Get("X-Content-Type-Options"))
		assert.Equal(t, "no-cache", header.Get("Cache-Control"))
		for _, directive := range []string{"default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"} {
			assert.Contains(t, header.Get("Content-Security-Policy"), directive)
		}
		assert.NotContains(t, header.Get("Content-Security-Policy"), "unsafe")
		assert.Equal(t, http.StatusNotModified, get(path, header.Get("ETag")).Code)
	}
}

func TestOtherPathsAreNotFound(t *testing.T) {
	for _, path := range []string{"/absent", "/static/", "/static/absent.js", "/static/api.d.ts", "/static/index.html"} {
		assert.Equal(t, http.StatusNotFound, get(path, "").Code, path)
	}
}
