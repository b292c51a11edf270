// Package distribution names the files of Docker Distribution's storage, which is a sealos image's registry directory.
package distribution

import (
	"path"
	"strings"
)

// Repositories holds a directory for each repository.
const Repositories = "docker/registry/v2/repositories"

// BlobData is the file that holds a blob or manifest.
func BlobData(digest string) string {
	algorithm, hex, _ := strings.Cut(digest, ":")
	return path.Join("docker/registry/v2/blobs", algorithm, hex[:min(2, len(hex))], hex, "data")
}

// Link is a file that holds a digest.
type Link struct{ Path, Digest string }

// Links are those that make a manifest and its parts a repository's. The tag's, if there is one, comes last.
func Links(repository, tag, manifest string, parts []string) (links []Link) {
	add := func(dir, digest string) {
		links = append(links, Link{path.Join(Repositories, repository, dir, "link"), digest})
	}
	for _, part := range parts {
		add("_layers/"+strings.Replace(part, ":", "/", 1), part)
	}
	revision := strings.Replace(manifest, ":", "/", 1)
	add("_manifests/revisions/"+revision, manifest)
	if tag != "" {
		add("_manifests/tags/"+tag+"/index/"+revision, manifest)
		add("_manifests/tags/"+tag+"/current", manifest)
	}
	return links
}
