package api

import (
	"fmt"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// strictJSON replaces Connect's JSON codec, which drops unknown fields and so would hide a typo.
type strictJSON struct {
	name string
}

func (c strictJSON) Name() string { return c.name }

func (strictJSON) Marshal(value any) ([]byte, error) {
	message, ok := value.(proto.Message)
	if !ok {
		return nil, fmt.Errorf("%T is not a protobuf message", value)
	}
	return protojson.Marshal(message)
}

func (strictJSON) Unmarshal(data []byte, value any) error {
	message, ok := value.(proto.Message)
	if !ok {
		return fmt.Errorf("%T is not a protobuf message", value)
	}
	return protojson.Unmarshal(data, message)
}
