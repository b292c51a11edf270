package addon

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/slipway-k8s/slipway/internal/image"
)

func TestBundlesFromADirectoryNeedNoNetwork(t *testing.T) {
	for ref, images := range imagesOf {
		wantWholeBundle(t, ref, newDirectory(t, ref, images...))
	}
}

func TestChartsMayKeepTheNamesThatHelmPullGives(t *testing.T) {
	dir := newDirectory(t, rookRef, imagesOf[rookRef]...)
	for plain, pulled := range map[string]string{
		RookChart: "rook-ceph-v1.99.2.tgz", CephDriversChart: "ceph-csi-drivers-7.0.1.tgz", CephClusterChart: "rook-ceph-cluster-1.99.2.tgz",
	} {
		check(os.Rename(filepath.Join(dir, plain), filepath.Join(dir, pulled)))
	}
	writeFile(filepath.Join(dir, "ceph-csi-drivers-6.0.0.tgz"), []byte("an earlier one"))
	wantWholeBundle(t, rookRef, dir)
}

func TestOneErrorListsAllThatIsMissing(t *testing.T) {
	dir := newDirectory(t, rookRef, imagesOf[rookRef][:2]...)
	check(os.Remove(filepath.Join(dir, CephDriversChart)))
	check(os.Remove(filepath.Join(dir, CephClusterChart)))
	_, err := build(t, rookRef, dir)
	wantBadInput(t, err, append([]string{"ceph-csi-drivers.tgz or ceph-csi-drivers-7.0.1.tgz", CephClusterChart}, imagesOf[rookRef][2:]...)...)

	_, err = build(t, rookRef, t.TempDir())
	wantBadInput(t, err, RookChart, "ceph-csi-drivers-VERSION.tgz", CephClusterChart)
	_, err = build(t, postgresRef, t.TempDir())
	wantBadInput(t, err, "missing: "+ManifestFile, postgresImage)
	_, err = build(t, postgresRef, filepath.Join(dir, "absent"))
	wantBadInput(t, err, "no such file or directory")
}

func TestAnyOnePostgreSQLImageStandsForThePinnedOne(t *testing.T) {
	operator := imagesOf[postgresRef][0]
	images := []string{"example.test/extra:1", "example.test/team/postgresql:15", operator}
	wantEqual(t, images, must(build(t, postgresRef, newDirectory(t, postgresRef, images...))).ImageNames())

	_, err := build(t, postgresRef, newDirectory(t, postgresRef, operator, "example.test/postgresql/tools:1"))
	wantBadInput(t, err, postgresImage)
	_, err = build(t, postgresRef, newDirectory(t, postgresRef, append(images, postgresImage)...))
	wantBadInput(t, err, "keep one of")
}

func TestAChangedFileGivesANewBundle(t *testing.T) {
	store := must(image.OpenStore(t.TempDir()))
	options := BuildOptions{Ref: localPathRef, Arch: "amd64", From: newDirectory(t, localPathRef, imagesOf[localPathRef]...)}
	first := must(Build(t.Context(), store, options))
	wantEqual(t, first, must(Build(t.Context(), store, options)))
	writeFile(filepath.Join(options.From, ManifestFile), []byte(deployment("busybox")))
	if must(Build(t.Context(), store, options)).Files[0] == first.Files[0] {
		t.Error("the bundle still has the old manifest")
	}
}

func TestWrongFilesAreRejected(t *testing.T) {
	for _, c := range []struct {
		ref     Ref
		file    string
		content []byte
		phrase  string
	}{
		{longhornRef, LonghornChart, []byte("text"), "longhorn.tgz: not a packed chart"},
		{longhornRef, LonghornChart, filesOf[rookRef][RookChart], "it is the chart rook-ceph 1.99.2, not longhorn 1.99.1"},
		{rookRef, CephDriversChart, packChart("ceph-csi-drivers", "6.0.0", "", map[string]string{}), "not ceph-csi-drivers 7.0.1"},
		{localPathRef, ManifestFile, []byte("{"), ManifestFile},
		{localPathRef, ManifestFile, []byte(deployment("No Name")), "No Name"},
		{localPathRef, ManifestFile, []byte(deployment("rancher/local-path-provisioner:v0.0.1")), "manifest.yaml is of version 0.0.1"},
		{localPathRef, ManifestFile, make([]byte, image.MaxDocumentSize+1), "over the limit of 32 MiB"},
	} {
		dir := newDirectory(t, c.ref, imagesOf[c.ref]...)
		writeFile(filepath.Join(dir, c.file), c.content)
		_, err := build(t, c.ref, dir)
		wantBadInput(t, err, c.phrase)
	}
}
