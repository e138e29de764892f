// Package manifest reads the files that users give to Muster: a cluster to launch, or pods and
// Events saved by kubectl. Both may be YAML or JSON.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// documents reads at most limit bytes, and returns each document that is not empty as JSON.
func documents(r io.Reader, limit int64) ([]json.RawMessage, error) {
	data, err := io.ReadAll(io.LimitReader(r, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("the file is larger than the limit of %d MiB", limit>>20)
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		return nil, errors.New("the file is not UTF-8 text; save it as UTF-8")
	}

	// Not all JSON is YAML: the YAML parser refuses surrogate pairs and concatenated objects.
	docs, jsonErr := splitJSON(data)
	if jsonErr != nil {
		docs, err = splitYAML(data)
	}
	switch {
	case errors.Is(err, errNotYAML) && bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")):
		return nil, fmt.Errorf("not valid JSON: %w", jsonErr)
	case err == nil && len(docs) == 0:
		return nil, errors.New("the file is empty")
	}
	return docs, err
}

var errNotYAML = errors.New("not valid YAML")

func splitJSON(data []byte) (docs []json.RawMessage, err error) {
	for decoder := json.NewDecoder(bytes.NewReader(data)); ; {
		var doc json.RawMessage
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) {
			return docs, nil
		} else if err != nil {
			// The decoder's offset does not count from the start of the file, and Unmarshal's does.
			start, end := decoder.InputOffset(), int64(len(data))
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(data[start:], &doc)); ok {
				end = start + syntax.Offset
			}
			return nil, fmt.Errorf("line %d: %w", 1+bytes.Count(data[:max(0, end-1)], []byte("\n")), err)
		}
		docs = append(docs, doc)
	}
}
