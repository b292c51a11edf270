//go:build linux

package mirror

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"

	"github.com/slipway-k8s/slipway/internal/agent/protocol"
)

const indexType = "application/vnd.oci.image.index.v1+json"

// content is a blob on disk, unless it is an index, which is made up when asked for.
type content struct {
	mediaType, digest string
	size              int64
	index             []byte
}

// repository is all the served images of one name, oldest first.
type repository []heldImage

type heldImage struct {
	protocol.Image
	arch string
}

func repositoryIn(catalog *protocol.Catalog, registry, name string) (held repository) {
	for _, set := range catalog.Served {
		for _, image := range set.Images {
			if image.Repository == path.Join(registry, name) || (set.AnyRegistry && image.Repository == name) {
				held = append(held, heldImage{image, set.Arch})
			}
		}
	}
	return held
}

// manifest finds an image's manifest by its digest, or an index by its tag or digest.
func (r repository) manifest(reference string) (content, bool) {
	for _, image := range r {
		if image.Manifest.Digest == reference {
			return content{mediaType: image.MediaType, digest: reference, size: image.Manifest.Size}, true
		}
		if index := r.index(image.Tag); image.Tag == reference || index.digest == reference {
			return index, true
		}
	}
	return content{}, false
}

func (r repository) part(digest string) (content, bool) {
	for _, image := range r {
		for _, part := range image.Parts {
			if part.Digest == digest {
				return content{mediaType: "application/octet-stream", digest: digest, size: part.Size}, true
			}
		}
	}
	return content{}, false
}

type imageIndex struct {
	SchemaVersion int          `json:"schemaVersion"`
	MediaType     string       `json:"mediaType"`
	Manifests     []descriptor `json:"manifests"`
}

type descriptor struct {
	MediaType string `json:"mediaType"`
	protocol.Blob
	Platform platform `json:"platform"`
}

type platform struct {
	Architecture string `json:"architecture"`
	OS           string `json:"os"`
}

// index is in a fixed order, so that a pull which one master began can go on at another.
func (r repository) index(tag string) content {
	latest := r.latest(tag)
	index := imageIndex{SchemaVersion: 2, MediaType: indexType}
	for _, arch := range slices.Sorted(maps.Keys(latest)) {
		index.Manifests = append(index.Manifests, latest[arch])
	}
	text, _ := json.Marshal(index) // numbers and strings always encode
	return content{mediaType: indexType, digest: fmt.Sprintf("sha256:%x", sha256.Sum256(text)), index: text}
}

// latest gives a tag's manifest for each architecture.
func (r repository) latest(tag string) map[string]descriptor {
	latest := map[string]descriptor{}
	for _, image := range r {
		if image.Tag == tag {
			latest[image.arch] = descriptor{image.MediaType, image.Manifest, platform{image.arch, "linux"}}
		}
	}
	return latest
}
