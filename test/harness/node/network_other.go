//go:build !linux

package node

import "errors"

func inNetwork[Socket any](string, func() (Socket, error)) (socket Socket, err error) {
	return socket, errors.ErrUnsupported
}
