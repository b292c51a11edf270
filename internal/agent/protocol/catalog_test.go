package protocol

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

// Masters keep their catalogs across releases, so the text must not change.
func TestACatalogOfFormatOneIsRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "catalog.json")
	err := os.WriteFile(path, []byte(`{"version": 1, "expected": [{"name": "coming"}],
		"served": [{"name": "db", "digest": "sha256:a", "arch": "arm64", "files": [{"digest": "sha256:b", "size": 1}],
		"images": [{"repository": "r.test/db", "tag": "1", "mediaType": "m", "manifest": {"digest": "sha256:c", "size": 2}, "parts": [{"digest": "sha256:d", "size": 3}]}]}]}`), 0o600)
	if err != nil {
		t.Fatal(err)
	}
	want := &Catalog{Version: 1, Expected: []ImageSet{{Name: "coming"}}, Served: []ImageSet{{
		Name: "db", Digest: "sha256:a", Arch: "arm64", Files: []Blob{{"sha256:b", 1}},
		Images: []Image{{"r.test/db", "1", "m", Blob{"sha256:c", 2}, []Blob{{"sha256:d", 3}}}},
	}}}
	if got, err := ReadCatalog(path); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}
