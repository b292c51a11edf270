package ssh

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func uploadArrivesWhole(t *testing.T, s site) {
	const target = "/opt/it's a $dir/new/file"
	content := make([]byte, 5<<20+1)
	rand.Read(content)
	s.forEachAccount(t, func(t *testing.T, s site, a account) {
		client := a.connect(t, s.dialer(t))
		const describe = `cd /opt/it*/new; ls -A; stat -c '%U %a' . file; sha256sum <file`
		must(t, client.Upload(t.Context(), target, 0o755, bytes.NewReader(content)))
		equal(t, "new file", s.Sh(a.ip, describe), fmt.Sprintf("file\nroot 755\nroot 755\n%x  -", sha256.Sum256(content)))
		must(t, client.Upload(t.Context(), target, 0o640, strings.NewReader("")))
		equal(t, "replaced file", s.Sh(a.ip, describe), fmt.Sprintf("file\nroot 755\nroot 640\n%x  -", sha256.Sum256(nil)))
	})
}

func failedUploadLeavesOldFile(t *testing.T, s site) {
	const target = "/opt/small/file"
	client, ip := s.alice.connect(t, s.dialer(t)), s.alice.ip
	s.Sh(ip, "mkdir /opt/small; mount -t tmpfs -o size=1m small /opt/small; echo old >"+target)
	onlyOldFile := func() { t.Helper(); s.await(t, ip, `[ "$(ls -A /opt/small) $(cat `+target+`)" = "file old" ]`) }

	cutShort := io.MultiReader(strings.NewReader("half"), iotest.ErrReader(io.ErrUnexpectedEOF))
	isError(t, client.Upload(t.Context(), target, 0o644, cutShort), io.ErrUnexpectedEOF)
	onlyOldFile()

	mentions(t, client.Upload(t.Context(), target, 0o644, zeros{}), target)
	onlyOldFile()

	mentions(t, client.Upload(t.Context(), target+"/below", 0o644, zeros{}), "cannot create directory")
	onlyOldFile()

	stalled, source := io.Pipe()
	defer source.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	result := inBackground(t, func() error {
		return client.Upload(ctx, target, 0o644, io.MultiReader(io.LimitReader(zeros{}, 100<<10), stalled))
	})
	s.await(t, ip, "test -s "+PartialName(target))
	equal(t, "during the upload", s.Sh(ip, "cat "+target+"; stat -c %a "+PartialName(target)), "old\n600")
	cancel()
	onlyOldFile()
	source.Close()
	isError(t, result(), context.Canceled)
	onlyOldFile()
}
