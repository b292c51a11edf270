package ssh

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/pkg/sftp"
)

// serveSFTP starts OpenSSH's server as a command, not as the subsystem, so that it runs as root
// under sudo too. The umask keeps a new file private until it has its mode.
// The server of a run that was killed may still have the old partial file open.
const serveSFTP = `mkdir -p "$1" && rm -f "$2" && umask 077 || exit
trap 'rm -f "$2"' TERM
for server in /usr/lib/openssh /usr/libexec/openssh /usr/lib/ssh /usr/libexec/ssh /usr/libexec; do
	[ -x "$server/sftp-server" ] && { "$server/sftp-server"; exit; }
done
echo "OpenSSH's sftp-server is not installed" >&2; exit 127`

// PartialName is where Upload keeps a file until it is whole.
func PartialName(target string) string {
	return path.Join(path.Dir(target), "."+path.Base(target)+".partial")
}

// Upload writes content to target. The file appears whole, with its mode, or not at all.
// It waits for a read from content that has begun, even after ctx ends.
func (c *Client) Upload(ctx context.Context, target string, mode fs.FileMode, content io.Reader) error {
	serverIn, requests := io.Pipe()
	replies, serverOut := io.Pipe()
	served := make(chan error, 1)
	go func() {
		err := c.Run(ctx, Command{Args: Script(serveSFTP, path.Dir(target), PartialName(target)), Stdin: serverIn, Stdout: serverOut, Unlimited: true})
		serverOut.Close()
		serverIn.Close()
		served <- err
	}()

	client, err := sftp.NewClientPipe(replies, requests)
	if err == nil {
		err = writeAtomically(client, target, mode, content)
		client.Close()
	}
	requests.Close()
	replies.Close()
	// If the server failed, that explains the client's error.
	if serverErr := <-served; serverErr != nil {
		err = serverErr
	}
	if err != nil {
		return fmt.Errorf("uploading %s: %w", target, err)
	}
	return nil
}

func writeAtomically(client *sftp.Client, target string, mode fs.FileMode, content io.Reader) (err error) {
	partial := PartialName(target)
	file, err := client.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	defer func() {
		if err != nil {
			file.Close()
			_ = client.Remove(partial)
		}
	}()
	if _, err := file.ReadFromWithConcurrency(content, 0); err != nil {
		return err
	}
	if err := file.Chmod(mode); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := file.Close(); err != nil {
		return err
	}
	return client.PosixRename(partial, target)
}
