package ssh

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/skeema/knownhosts"
	gossh "golang.org/x/crypto/ssh"
)

var errKeyNotStored = errors.New("cannot store the host key")

// KnownHosts trusts a host's key on first use and refuses a different one afterwards.
type KnownHosts struct {
	path   string
	onDisk *knownhosts.HostKeyDB

	mu          sync.Mutex
	learned     map[string]gossh.PublicKey
	replaceable map[string]bool
}

// OpenKnownHosts reads a file in OpenSSH's format, creating it if needed.
func OpenKnownHosts(path string) (*KnownHosts, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := lockedfile.OpenFile(path, os.O_RDONLY|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	onDisk, err := knownhosts.NewDB(path)
	if err != nil {
		return nil, err
	}
	return &KnownHosts{
		path: path, onDisk: onDisk,
		learned: map[string]gossh.PublicKey{}, replaceable: map[string]bool{},
	}, nil
}

// AcceptNewKey lets the next key that endpoint shows replace the one on record.
func (k *KnownHosts) AcceptNewKey(endpoint string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.replaceable[endpoint] = true
}

// algorithms puts the key types on record first, so that a host with several keys shows a known
// one. The others follow, so that a host with none of them is reported as changed.
func (k *KnownHosts) algorithms(endpoint string) []string {
	k.mu.Lock()
	defer k.mu.Unlock()
	known := k.onDisk.HostKeyAlgorithms(endpoint)
	if key, ok := k.learned[endpoint]; ok {
		known = []string{key.Type()}
		if key.Type() == gossh.KeyAlgoRSA {
			known = []string{gossh.KeyAlgoRSASHA512, gossh.KeyAlgoRSASHA256}
		}
	}
	return slices.Concat(known, []string{
		gossh.KeyAlgoED25519, gossh.KeyAlgoECDSA256, gossh.KeyAlgoECDSA384, gossh.KeyAlgoECDSA521,
		gossh.KeyAlgoRSASHA512, gossh.KeyAlgoRSASHA256,
	})
}

func (k *KnownHosts) check(endpoint string, key gossh.PublicKey) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	if learned, ok := k.learned[endpoint]; ok {
		if !bytes.Equal(learned.Marshal(), key.Marshal()) {
			return k.changed(key)
		}
		return nil
	}
	err := k.onDisk.HostKeyCallback()(endpoint, &net.TCPAddr{}, key)
	switch {
	case knownhosts.IsHostKeyChanged(err) && !k.replaceable[endpoint]:
		return k.changed(key)
	case knownhosts.IsHostKeyChanged(err), knownhosts.IsHostUnknown(err):
		err = k.store(endpoint, key)
	}
	if err == nil {
		k.learned[endpoint] = key
	}
	return err
}

func (k *KnownHosts) changed(key gossh.PublicKey) error {
	return fmt.Errorf("%w: it now shows %s, which is not the key in %s", ErrHostKey, gossh.FingerprintSHA256(key), k.path)
}

// store leaves exactly one line for endpoint, whatever other runs write meanwhile.
func (k *KnownHosts) store(endpoint string, key gossh.PublicKey) error {
	prefix := []byte(knownhosts.Normalize(endpoint) + " ")
	wanted := knownhosts.Line([]string{endpoint}, key)
	err := lockedfile.Transform(k.path, func(old []byte) ([]byte, error) {
		var lines bytes.Buffer
		for line := range bytes.Lines(old) {
			line = bytes.TrimSuffix(line, []byte("\n"))
			if !bytes.HasPrefix(line, prefix) {
				fmt.Fprintf(&lines, "%s\n", line)
			} else if string(line) != wanted && !k.replaceable[endpoint] {
				return nil, k.changed(key)
			}
		}
		fmt.Fprintln(&lines, wanted)
		return lines.Bytes(), nil
	})
	if err != nil && !errors.Is(err, ErrHostKey) {
		return fmt.Errorf("%w: %w", errKeyNotStored, err)
	}
	return err
}
