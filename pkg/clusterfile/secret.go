package clusterfile

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slipway-k8s/slipway/internal/fault"
)

const hidden = "(hidden)"

// Resolve returns the secret's value, or "" when no field is set. A file loses one final line
// ending. A file or variable that is named but does not exist is an error.
func (s Secret) Resolve() (string, error) {
	switch {
	case s.File != "":
		value, err := readSecretFile(s.File)
		if err != nil {
			return "", fault.BadInput("cannot read a secret from its file: %w", err)
		}
		return value, nil
	case s.Variable != "":
		value, set := os.LookupEnv(s.Variable)
		if !set {
			return "", fault.BadInput("the environment variable %s should hold a secret, but is not set", s.Variable)
		}
		return value, nil
	default:
		return s.Inline, nil
	}
}

func readSecretFile(path string) (string, error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		path = filepath.Join(home, rest)
	}
	data, err := readToLimit(path)
	if err != nil {
		return "", err
	}
	if len(data) > maxFileSize {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxFileSize>>20)
	}
	if value, found := strings.CutSuffix(string(data), "\r\n"); found {
		return value, nil
	}
	return strings.TrimSuffix(string(data), "\n"), nil
}

// Format prints where the secret is and never its value, whatever the verb.
func (s Secret) Format(out fmt.State, _ rune) {
	switch {
	case s.File != "":
		fmt.Fprintf(out, "(file %s)", s.File)
	case s.Variable != "":
		fmt.Fprintf(out, "(variable %s)", s.Variable)
	case s.Inline != "":
		fmt.Fprint(out, hidden)
	}
}

// Format prints the login without its secrets, whatever the verb.
func (s SSH) Format(out fmt.State, _ rune) {
	if s.KeyData != "" {
		s.KeyData = hidden
	}
	fmt.Fprintf(out, "{User:%s Port:%d Password:%v KeyFile:%s KeyData:%s KeyPassphrase:%v}",
		s.User, s.Port, s.Password, s.KeyFile, s.KeyData, s.KeyPassphrase)
}

// WithoutSecrets returns a copy with no inline SSH password, passphrase or key, and no inline backup key.
// References to files and variables stay. The copy has its own Hosts, and may share the rest.
func (c *Cluster) WithoutSecrets() *Cluster {
	public := *c
	public.SSH = c.SSH.withoutSecrets()
	public.Hosts = slices.Clone(c.Hosts)
	for i, host := range c.Hosts {
		public.Hosts[i].SSH = host.SSH.withoutSecrets()
	}
	if c.Storage != nil && c.Storage.Longhorn.Backups != nil {
		storage, backups := *c.Storage, *c.Storage.Longhorn.Backups
		backups.AccessKeyID.Inline, backups.SecretAccessKey.Inline = "", ""
		public.Storage, storage.Longhorn.Backups = &storage, &backups
	}
	return &public
}

func (s SSH) withoutSecrets() SSH {
	s.Password.Inline, s.KeyPassphrase.Inline, s.KeyData = "", "", ""
	return s
}
