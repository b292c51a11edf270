package sealos

import (
	"errors"
	"maps"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"sigs.k8s.io/yaml"
)

// SavedImages reads the images that sealos ran from the Clusterfile that it saved, whose first document has their labels.
// They have no Content.
func SavedImages(saved []byte, arch string) ([]Image, error) {
	var cluster struct {
		Spec   struct{ Image []string }
		Status struct {
			Mounts []struct {
				ImageName       string
				Type            string
				Env, Labels     map[string]string
				Cmd, Entrypoint []string
			}
		}
	}
	if yaml.Unmarshal(saved, &cluster) != nil {
		return nil, errors.New("it is not valid YAML") // the library's message may quote a password
	}
	var images []Image
	for _, mount := range cluster.Status.Mounts {
		config := v1.Config{Labels: map[string]string{"sealos.io.type": mount.Type}, Cmd: mount.Cmd, Entrypoint: mount.Entrypoint}
		maps.Copy(config.Labels, mount.Labels)
		for _, name := range slices.Sorted(maps.Keys(mount.Env)) {
			config.Env = append(config.Env, name+"="+mount.Env[name])
		}
		found, err := Describe(mount.ImageName, arch, config)
		if err != nil {
			return nil, err
		}
		images = append(slices.DeleteFunc(images, func(earlier Image) bool { return earlier.Name == found.Name }), found.AsAdopted())
	}
	if rootfs := Set(images).Rootfs(arch); rootfs != nil {
		repository := rootfs.Name[:strings.LastIndex(rootfs.Name, ":")+1]
		for _, name := range cluster.Spec.Image {
			if repository != "" && strings.HasPrefix(name, repository) && Set(images).TypeOf(name) == "" {
				images = append(images, Image{Name: name, Arch: arch, Type: Superseded, Adopted: true})
			}
		}
	}
	return images, nil
}
