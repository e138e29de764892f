package auth

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podmuster/muster/test/harness/browser"
)

func TestWebPageAsksForAToken(t *testing.T) {
	w := newWorld(t)
	s := w.statusd(briefly)
	s.launch(w.root, parked(w.a, "mine"))
	s.launch(w.root, parked(w.b, "theirs"))
	reader := w.userWith("get", "list", "watch")

	page := browser.Open(t)
	page.Go("http://" + s.address)
	page.Await("#sign-in", "Sign in")
	assert.Empty(t, page.Texts("#insecure, #rejected, #forget"))
	page.Enter("#token", "not-a-token")
	page.Await("#rejected", "The token was refused")

	page.Enter("#token", reader.token)
	page.AwaitAll("#rows .name", "mine")
	page.Await("#rows .owner", w.root.account.Name)
	assert.Equal(t, []any{"http://" + s.address + "/", "", 0.0}, page.Eval("[location.href, document.cookie, localStorage.length]"))

	page.Enter("#namespace", w.b)
	page.Await("#banner", "Permission denied")
	assert.Empty(t, page.Texts("#rows .row"))
	page.Go("http://" + s.address + "/?reloaded#/" + w.a + "/mine")
	page.Await("#diagnosis", "SCHEDULING_NO_MATCHING_NODE")
	page.Await("#diagnosis dl", "Gives up")

	page.Click("#forget")
	page.Await("#sign-in", "Sign in")
	assert.Zero(t, page.Eval("sessionStorage.length"))

	// Elsewhere than on loopback, plain HTTP takes consent.
	page.Go("http://" + strings.Replace(s.address, "127.0.0.1", browser.RemoteHost, 1))
	page.Await("#insecure", "plain HTTP")
	page.Screenshot("sign-in")
	page.Enter("#token", reader.token)
	assert.Zero(t, page.Eval("sessionStorage.length"))
	page.Click("#consent")
	page.Click("#sign-in button")
	page.AwaitAll("#rows .name", "mine")

	// The token ends in the middle of the watch, and what it fetched goes with it.
	page.Await("#connection", "Live")
	require.NoError(t, w.kube.CoreV1().ServiceAccounts(w.a).Delete(t.Context(), reader.account.Name, metav1.DeleteOptions{}))
	page.Await("#rejected", "The token was refused")
	assert.NotContains(t, page.Eval("document.body.textContent"), "mine")
}
