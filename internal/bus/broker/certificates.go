package broker

import (
	"bytes"
	"os"
	"path/filepath"

	"github.com/nats-io/nats-server/v2/server"
)

// certificateWatch notices a renewal, which NATS does not do by itself.
type certificateWatch struct {
	folder string
	// seen is what the files held at the last reload, whether or not that worked.
	seen []byte
}

func watchCertificates(folder string) *certificateWatch {
	w := &certificateWatch{folder: folder}
	if folder != "" {
		w.seen = w.read()
	}
	return w
}

// read takes a missing file as empty. The reload then says what is wrong.
func (w *certificateWatch) read() []byte {
	var all []byte
	for _, name := range []string{"tls.crt", "tls.key", "ca.crt"} {
		data, _ := os.ReadFile(filepath.Join(w.folder, name))
		all = append(all, data...)
	}
	return all
}

// reloadIfChanged drops no connection. If the new files are unusable, the server goes on with the old ones.
func (w *certificateWatch) reloadIfChanged(nats *server.Server) {
	present := w.read()
	if bytes.Equal(present, w.seen) {
		return
	}
	w.seen = present
	if err := nats.Reload(); err != nil {
		nats.Errorf("Cannot load the new certificate, so the old one stays: %v", err)
	}
}
