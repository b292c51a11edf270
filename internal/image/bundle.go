package image

// Bundle is an add-on for one architecture: its charts or manifest, and its container images.
type Bundle struct {
	Name string `json:"name"`
	// Version is X.Y.Z, with no v.
	Version string `json:"version"`
	Arch    string `json:"arch"`
	Digest  string `json:"digest,omitempty"`

	Files  []BundleFile  `json:"files"`
	Images []BundleImage `json:"images"`
}

// Blob is content in the store, or on a master.
type Blob struct {
	Digest string `json:"digest"`
	Size   int64  `json:"size"`
}

// BundleFile is "manifest.yaml", or a chart as "NAME.tgz".
type BundleFile struct {
	Name string `json:"name"`
	Blob
}

// BundleImage is a container image, in the form in which a registry serves it.
type BundleImage struct {
	// Name is in full, as the kubelet asks for it: docker.io/library/busybox:latest.
	Name      string `json:"name"`
	MediaType string `json:"mediaType"`
	Manifest  Blob   `json:"manifest"`
	// Parts are the config and the layers.
	Parts []Blob `json:"parts"`
}
