package browser

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"
)

// devtools speaks Chromium's DevTools protocol over a pair of pipes: JSON messages, each ended by a NUL.
type devtools struct {
	mu      sync.Mutex
	out, in *os.File
	reader  *bufio.Reader
	lastID  int
	// onEvent gets the events that arrive while a call waits for its answer.
	onEvent func(method string, params json.RawMessage)
}

// object is a JSON object.
type object = map[string]any

// call takes an empty session for the browser itself, and a nil result to drop the answer.
func (d *devtools) call(session, method string, params object, result any) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.lastID++
	request, err := json.Marshal(struct {
		ID      int    `json:"id"`
		Session string `json:"sessionId,omitempty"`
		Method  string `json:"method"`
		Params  object `json:"params,omitempty"`
	}{d.lastID, session, method, params})
	if err != nil {
		return err
	}
	_, err = d.out.Write(append(request, 0))
	if err := errors.Join(err, d.in.SetReadDeadline(time.Now().Add(patience))); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	for {
		data, err := d.reader.ReadBytes(0)
		if err != nil {
			return fmt.Errorf("%s: %w", method, err)
		}
		var message struct {
			ID                    int
			Method                string
			Params, Result, Error json.RawMessage
		}
		switch err := json.Unmarshal(data[:len(data)-1], &message); {
		case err != nil:
			return err
		case message.ID != d.lastID:
			d.onEvent(message.Method, message.Params)
		case message.Error != nil:
			return fmt.Errorf("%s: %s", method, message.Error)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}
