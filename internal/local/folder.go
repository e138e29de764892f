package local

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

// recordSuffix is given to a file only once it is whole and locked. The file never changes after that.
const recordSuffix = ".json"

func folder() (string, error) {
	config, err := os.UserConfigDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(config, "muster", "servers"), nil
}

// Publish records a server that has bound its ports. The server must withdraw the record before it lets go of them.
func Publish(record Record) (withdraw func(), _ error) {
	record.Network = thisNetwork()
	draft, err := writeDraft(record)
	if err != nil {
		return nil, err
	}
	defer os.Remove(draft)

	// NFS gives an exclusive lock only on a file that is open for writing.
	lock := flock.New(draft, flock.SetFlag(os.O_RDWR))
	if err := lock.Lock(); err != nil {
		return nil, fmt.Errorf("lock %s: %w", draft, err)
	}
	file := draft + recordSuffix
	if err := os.Rename(draft, file); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	removePredecessors(record)

	return sync.OnceFunc(func() {
		// A lasting token stays on record, so that clients go on keeping it from other servers.
		if !record.Lasting {
			_ = os.Remove(file) // Without its lock, a record that stays does no harm.
		}
		_ = lock.Close() // The lock goes with the process in any case.
	}), nil
}

// writeDraft returns the name of a new file that only this user can read.
func writeDraft(record Record) (string, error) {
	parent, err := folder()
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return "", err
	}
	file, err := os.CreateTemp(parent, "server-")
	if err != nil {
		return "", err
	}
	// Some file systems ignore the mode that a file is created with.
	if !isPrivate(file) {
		return "", errors.Join(fmt.Errorf("%s cannot keep a file from other users", parent), file.Close(), os.Remove(file.Name()))
	}
	if err := errors.Join(json.NewEncoder(file).Encode(record), file.Close()); err != nil {
		return "", errors.Join(err, os.Remove(file.Name()))
	}
	return file.Name(), nil
}

// removePredecessors keeps the records of ended servers from piling up.
func removePredecessors(successor Record) {
	for _, file := range recordFiles() {
		record, err := readRecord(file)
		if err == nil && record.Kubernetes.Is(successor.Kubernetes) && !isLocked(file) {
			_ = os.Remove(file) // Another server that is starting may have been first.
		}
	}
}

// Read returns this user's records. It passes over what it cannot read or trust, so that a user who
// has no home folder can still reach an installed Muster.
func Read() Records {
	var all Records
	network := thisNetwork()
	for _, file := range recordFiles() {
		record, err := readRecord(file)
		if err != nil {
			continue
		}
		record.Running = record.Network == network && isLocked(file)
		all = append(all, record)
	}
	return all
}

func recordFiles() []string {
	parent, err := folder()
	if err != nil {
		return nil
	}
	entries, _ := os.ReadDir(parent) // There is no folder until a server has run.
	var files []string
	for _, entry := range entries {
		if entry.Type().IsRegular() && strings.HasSuffix(entry.Name(), recordSuffix) {
			files = append(files, filepath.Join(parent, entry.Name()))
		}
	}
	return files
}

func readRecord(name string) (Record, error) {
	file, err := os.Open(name)
	if err != nil {
		return Record{}, err
	}
	defer file.Close()
	if !isPrivate(file) {
		return Record{}, errors.New("another user may have written it")
	}
	var record Record
	err = json.NewDecoder(file).Decode(&record)
	return record, err
}

// isLocked asks for a shared lock, so that two readers never take each other for the server.
func isLocked(file string) bool {
	lock := flock.New(file, flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, err := lock.TryRLock()
	return err == nil && !free
}
