package shelf

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/slipway-k8s/slipway/internal/addon"
	"github.com/slipway-k8s/slipway/internal/image"
	"github.com/slipway-k8s/slipway/internal/state"
	"github.com/slipway-k8s/slipway/internal/storage"
)

var _ storage.Bundles = Shelf{}

// newShelf counts the saves of its record as generations.
func newShelf(t *testing.T, arches ...string) Shelf {
	record := &state.Record{Name: "demo", ID: "one"}
	return Shelf{Store: newStore(t), Record: record, Arches: arches, SaveRecord: func(context.Context) error {
		record.Generation++
		return nil
	}}
}

func pins(s Shelf) (list []string) {
	for _, bundle := range s.Record.Bundles {
		list = append(list, refOf(bundle).String()+" "+bundle.Arch)
	}
	return list
}

func TestTheVersionIsTheOneAskedForThenTheClustersThenTheDefault(t *testing.T) {
	running := Shelf{Record: &state.Record{Bundles: []image.Bundle{{Name: string(addon.LocalPath), Version: earlier.Version}}}}
	equal(t, later, running.Choose(addon.LocalPath, later.Version))
	equal(t, earlier, running.Choose(addon.LocalPath, ""))
	equal(t, addon.DefaultVersions[addon.Rook], running.Choose(addon.Rook, "").Version)
	equal(t, addon.DefaultVersions[addon.LocalPath], Shelf{}.Choose(addon.LocalPath, "").Version)
}

func TestACheckBuildsNothingAndSaysHowToBuild(t *testing.T) {
	u, s := newUpstream(t), Shelf{Store: newStore(t), Arches: []string{"amd64"}}
	for range 2 {
		equal(t, true, must(s.Check(t.Context(), earlier)))
	}
	equal(t, contentOf(earlier), must(s.Read(t.Context(), earlier)))

	u.down.Store(true)
	equal(t, false, must(s.Check(t.Context(), earlier)))
	s.Arches = []string{"amd64", "arm64"}
	equal(t, contentOf(earlier), must(s.Read(t.Context(), earlier)))
	_, err := s.Check(t.Context(), earlier)
	mentions(t, err, "`slipway image addon local-path 0.0.1 --arch arm64`")
}

func TestOneBuildOfOneVersionIsPinnedForEachArchitecture(t *testing.T) {
	u, s := newUpstream(t), newShelf(t, "amd64", "amd64")
	must(s.Stock(t.Context(), earlier))
	first := s.Record.Bundles[0].Digest

	u.push(earlier)
	rebuilt := must(addon.Build(t.Context(), s.Store, addon.BuildOptions{Ref: earlier, Arch: "amd64"}))
	must(s.Stock(t.Context(), earlier))
	equal(t, first, s.Record.Bundles[0].Digest)
	equal(t, 1, s.Record.Generation)

	// The recorded build is given up only once nothing has it.
	check(os.Remove(pathIn(s.Store, s.Record.Bundles[0].Images[0].Manifest)))
	must(s.Stock(t.Context(), earlier))
	equal(t, rebuilt.Digest, s.Record.Bundles[0].Digest)

	s.Arches = []string{"arm64"}
	equal(t, []addon.Ref{earlier}, s.Incomplete())
	must(s.Stock(t.Context(), earlier))
	equal(t, []string{"local-path 0.0.1 amd64", "local-path 0.0.1 arm64"}, pins(s))
	equal(t, nil, s.Incomplete())

	s.Record.Bundles = append(s.Record.Bundles, image.Bundle{Name: "rook", Version: "1.2.3", Arch: "arm64"})
	must(s.Stock(t.Context(), later))
	equal(t, []string{"local-path 0.0.2 arm64", "rook 1.2.3 arm64"}, pins(s))
	check(s.Drop(t.Context(), addon.LocalPath))
	equal(t, []string{"rook 1.2.3 arm64"}, pins(s))
}

func TestAPinThatCouldNotBeSavedIsSavedByTheNextCall(t *testing.T) {
	newUpstream(t)
	s := newShelf(t, "amd64")
	failing := s
	failing.SaveRecord = func(context.Context) error { return errors.New("disk full") }
	_, err := failing.Stock(t.Context(), earlier)
	mentions(t, err, "disk full")
	must(s.Stock(t.Context(), earlier))
	equal(t, 1, s.Record.Generation)
}

func TestADamagedManifestIsNotRead(t *testing.T) {
	newUpstream(t)
	s := newShelf(t, "amd64")
	must(s.Stock(t.Context(), earlier))
	manifest := s.Record.Bundles[0].Files[0].Blob
	check(os.WriteFile(pathIn(s.Store, manifest), make([]byte, manifest.Size), 0o600))
	_, err := s.Read(t.Context(), earlier)
	mentions(t, err, "is damaged")
}

func TestAnImagesNameIsSplitAsContainerdAsksForIt(t *testing.T) {
	for name, want := range map[string][2]string{
		"r.test:5000/team/app:v1":  {"r.test:5000/team/app", "v1"},
		"r.test:5000/app@sha256:a": {"r.test:5000/app", ""},
		"r.test/app:v1@sha256:a":   {"r.test/app", "v1"},
	} {
		served := setOf(image.Bundle{Images: []image.BundleImage{{Name: name}}}).Images[0]
		equal(t, want, [2]string{served.Repository, served.Tag})
	}
}

func pathIn(store *image.Store, blob image.Blob) string {
	file := must(store.OpenBlob(blob.Digest))
	defer file.Close()
	return file.Name()
}
