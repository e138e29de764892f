package browser

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// Page is a tab. Its methods fail the test on any error.
type Page struct {
	t        *testing.T
	devtools *devtools
	session  string
}

func (p *Page) call(method string, params object, result any) {
	p.t.Helper()
	require.NoError(p.t, p.devtools.call(p.session, method, params, result))
}

func (p *Page) eval(script string, result any) error {
	var answer struct {
		Result           struct{ Value json.RawMessage }
		ExceptionDetails json.RawMessage
	}
	switch err := p.devtools.call(p.session, "Runtime.evaluate", object{"expression": script, "returnByValue": true, "awaitPromise": true}, &answer); {
	case err != nil:
		return err
	case answer.ExceptionDetails != nil:
		return fmt.Errorf("%s: %s", script, answer.ExceptionDetails)
	case answer.Result.Value == nil:
		return nil
	default:
		return json.Unmarshal(answer.Result.Value, result)
	}
}

// Eval returns a script's value as encoding/json decodes it, after waiting for a promise.
func (p *Page) Eval(script string) (value any) {
	p.t.Helper()
	require.NoError(p.t, p.eval(script, &value))
	return value
}

// Go opens a URL. It does not wait for the page to load.
func (p *Page) Go(url string) {
	p.t.Helper()
	var answer struct{ ErrorText string }
	p.call("Page.navigate", object{"url": url}, &answer)
	require.Empty(p.t, answer.ErrorText)
}

func (p *Page) texts(selector string) (texts []string, err error) {
	err = p.eval(fmt.Sprintf("[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent)", selector), &texts)
	return texts, err
}

// Texts returns the text of each visible element that a CSS selector matches.
func (p *Page) Texts(selector string) []string {
	p.t.Helper()
	texts, err := p.texts(selector)
	require.NoError(p.t, err)
	return texts
}

func (p *Page) until(selector string, check func(c *assert.CollectT, texts []string)) {
	p.t.Helper()
	require.EventuallyWithT(p.t, func(c *assert.CollectT) {
		texts, err := p.texts(selector)
		require.NoError(c, err)
		check(c, texts)
	}, patience, tick, selector)
}

// Await waits until the first visible match of a selector holds a text.
func (p *Page) Await(selector, text string) {
	p.t.Helper()
	p.until(selector, func(c *assert.CollectT, texts []string) {
		require.NotEmpty(c, texts)
		assert.Contains(c, texts[0], text)
	})
}

// AwaitAll waits until the visible matches have exactly these texts, or with no texts until there is no match.
func (p *Page) AwaitAll(selector string, want ...string) {
	p.t.Helper()
	p.until(selector, func(c *assert.CollectT, texts []string) { assert.Equal(c, append([]string{}, want...), texts) })
}

// Hover moves the mouse to the middle of an element, once that is visible, and returns where that is.
func (p *Page) Hover(selector string) (x, y float64) {
	p.t.Helper()
	p.Await(selector, "")
	var box struct{ X, Y, Width, Height float64 }
	require.NoError(p.t, p.eval(fmt.Sprintf(
		`{ const e = document.querySelector(%q); e.scrollIntoView({block: "nearest"}); e.getBoundingClientRect().toJSON() }`, selector), &box))
	x, y = box.X+box.Width/2, box.Y+box.Height/2
	p.call("Input.dispatchMouseEvent", object{"type": "mouseMoved", "x": x, "y": y}, nil)
	return x, y
}

// Click clicks with the mouse.
func (p *Page) Click(selector string) {
	p.t.Helper()
	x, y := p.Hover(selector)
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		p.call("Input.dispatchMouseEvent", object{"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1}, nil)
	}
}

// Enter replaces an input's text, and presses Enter.
func (p *Page) Enter(selector, text string) {
	p.t.Helper()
	p.Click(selector)
	p.Eval("document.activeElement.select()")
	p.call("Input.insertText", object{"text": text}, nil)
	p.Press("Enter")
}

// Press takes the name of a key, such as ArrowDown.
func (p *Page) Press(key string) {
	p.t.Helper()
	down := object{"type": "keyDown", "key": key}
	if key == "Enter" {
		down["text"], down["windowsVirtualKeyCode"] = "\r", '\r'
	}
	p.call("Input.dispatchKeyEvent", down, nil)
	p.call("Input.dispatchKeyEvent", object{"type": "keyUp", "key": key}, nil)
}

// Resize sets the size of the viewport.
func (p *Page) Resize(width, height int) {
	p.t.Helper()
	p.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// Hide puts another tab in front.
func (p *Page) Hide() {
	p.t.Helper()
	require.NoError(p.t, p.devtools.call("", "Target.createTarget", object{"url": "about:blank"}, nil))
}

// Show undoes Hide.
func (p *Page) Show() {
	p.t.Helper()
	p.call("Page.bringToFront", nil, nil)
}

// Screenshot writes NAME-light.png and NAME-dark.png if MUSTER_TEST_SCREENSHOTS names a directory.
func (p *Page) Screenshot(name string) {
	p.t.Helper()
	directory := os.Getenv("MUSTER_TEST_SCREENSHOTS")
	if directory == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		p.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
		var image struct{ Data []byte }
		p.call("Page.captureScreenshot", nil, &image)
		require.NoError(p.t, os.WriteFile(filepath.Join(directory, name+"-"+scheme+".png"), image.Data, 0o644))
	}
}
