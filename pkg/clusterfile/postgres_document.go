package clusterfile

import (
	"cmp"
	"regexp"
	"strings"

	"gopkg.in/yaml.v3"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/slipway-k8s/slipway/internal/yamlfit"
)

const (
	maxDatabases     = 100
	maxInstances     = 20
	defaultInstances = 3
	defaultSize      = "10Gi"
	defaultDatabase  = "app"
	// maxPostgresName is CloudNativePG's limit.
	maxPostgresName = 50
)

var (
	// PostgreSQL cuts a longer name short.
	validSQLName     = regexp.MustCompile(`^\w[\w-]{0,62}$`)
	reservedDatabase = regexp.MustCompile(`^(postgres|template[01])$`)
	reservedOwner    = regexp.MustCompile(`^(postgres|streaming_replica|public|none|pg_.*|cnpg_.*)$`)
	// CloudNativePG reads PostgreSQL's version from the tag.
	versionedImage = regexp.MustCompile(`^\w[\w.:/-]*:\d[\w.-]*(@\w+:\w+)?$`)
)

// postgresDocument is a Postgres document as it is read and written.
type postgresDocument struct {
	APIVersion text             `yaml:"apiVersion"`
	Kind       text             `yaml:"kind"`
	Metadata   postgresMetadata `yaml:"metadata"`
	Spec       postgresSection  `yaml:"spec"`
}

type postgresMetadata struct {
	Name      text `yaml:"name"`
	Namespace text `yaml:"namespace"`
}

type postgresSection struct {
	Instances       *int `yaml:"instances"`
	Size            text `yaml:"size"`
	StorageClass    text `yaml:"storageClass,omitempty"`
	Image           text `yaml:"image,omitempty"`
	Database        text `yaml:"database"`
	Owner           text `yaml:"owner"`
	CPU             text `yaml:"cpu,omitempty"`
	Memory          text `yaml:"memory,omitempty"`
	OperatorVersion text `yaml:"operatorVersion,omitempty"`
}

func (p *parser) readDatabases(roots []*yaml.Node) (databases []Postgres) {
	if len(roots) > maxDatabases {
		p.Errorf(roots[maxDatabases].Line, "a Clusterfile may have at most %d Postgres documents", maxDatabases)
		return nil
	}
	lines := map[string]int{}
	var operator text
	for _, root := range roots {
		document, fitted := fitDocument[postgresDocument](p, root, yamlfit.Rules{})
		database := p.readPostgres(document, fitted)
		identity, line := database.Namespace+"/"+database.Name, document.Metadata.Name.Line
		if first, repeated := lines[identity]; repeated && database.Name != "" {
			p.Errorf(line, "Postgres %s is already described on line %d", identity, first)
		} else {
			lines[identity] = line
		}
		if version := (text{Value: database.OperatorVersion, Line: document.Spec.OperatorVersion.Line}); version.Value != "" {
			if operator = cmp.Or(operator, version); operator.Value != version.Value {
				p.Errorf(version.Line, "spec.operatorVersion is %s on line %d, and one operator runs all databases", operator.Value, operator.Line)
			}
		}
		databases = append(databases, database)
	}
	return databases
}

func (p *parser) readPostgres(document postgresDocument, fitted *yaml.Node) Postgres {
	spec := document.Spec
	database := p.readSQLName("spec.database", orText(spec.Database, text{Value: defaultDatabase}), reservedDatabase)
	return Postgres{
		Name:            p.readPostgresName(document.Metadata.Name.Trimmed().Value, nearestLine(fitted, "metadata", "name")),
		Namespace:       p.readNamespace(orText(document.Metadata.Namespace, text{Value: "default"})),
		Instances:       p.readCount("spec.instances", *cmp.Or(spec.Instances, new(defaultInstances)), 1, maxInstances, fitted),
		Size:            p.readBytes("spec.size", orText(spec.Size, text{Value: defaultSize})),
		StorageClass:    p.readClassName(spec.StorageClass.Trimmed()),
		Image:           p.readPostgresImage(spec.Image.Trimmed()),
		Database:        database.Value,
		Owner:           p.readSQLName("spec.owner", orText(spec.Owner, database), reservedOwner).Value,
		CPU:             p.readCPU(spec.CPU.Trimmed()),
		Memory:          p.readMemory(spec.Memory.Trimmed()),
		OperatorVersion: p.readVersion("spec.operatorVersion", spec.OperatorVersion),
	}
}

func orText(given, fallback text) text {
	if given = given.Trimmed(); given.Value != "" {
		return given
	}
	return fallback
}

func (p *parser) readPostgresName(name string, line int) string {
	switch {
	case p.Rejected("metadata.name"):
	case name == "":
		p.Errorf(line, "a Postgres document needs metadata.name")
	case len(name) > maxPostgresName || len(validation.IsDNS1035Label(name)) > 0:
		p.Errorf(line, `metadata.name %q must be at most %d lower-case letters, digits or "-", starting with a letter and not ending with "-"`, name, maxPostgresName)
	}
	return name
}

func (p *parser) readNamespace(given text) string {
	switch {
	case len(validation.IsDNS1123Label(given.Value)) > 0:
		p.Errorf(given.Line, `metadata.namespace %q must be at most 63 lower-case letters, digits or "-", with no "-" at either end`, given.Value)
	case given.Value == "cnpg-system" || strings.HasPrefix(given.Value, "kube-"):
		p.Errorf(given.Line, "metadata.namespace %s is reserved; use that of the database's application", given.Value)
	}
	return given.Value
}

// readSQLName gives a name that it refuses back as empty, so that it is not reported for the owner too.
func (p *parser) readSQLName(field string, given text, reserved *regexp.Regexp) text {
	switch {
	case given.Value == "":
	case !validSQLName.MatchString(given.Value):
		p.Errorf(given.Line, `%s %q must be at most 63 letters, digits, "_" or "-", not starting with "-"`, field, given.Value)
	case reserved.MatchString(given.Value):
		p.Errorf(given.Line, "%s cannot be %s, which PostgreSQL or its operator reserves", field, given.Value)
	default:
		return given
	}
	return text{}
}

func (p *parser) readClassName(given text) string {
	if given.Value != "" && len(validation.IsDNS1123Subdomain(given.Value)) > 0 {
		p.Errorf(given.Line, `spec.storageClass %q must be the name of a StorageClass: lower-case letters, digits, "-" and "."`, given.Value)
	}
	return given.Value
}

func (p *parser) readPostgresImage(given text) string {
	if given.Value != "" && !versionedImage.MatchString(given.Value) {
		p.Errorf(given.Line, "spec.image %q must have a tag that starts with PostgreSQL's version, such as ghcr.io/cloudnative-pg/postgresql:17.5", given.Value)
	}
	return given.Value
}

func (d Postgres) document() postgresDocument {
	return postgresDocument{
		APIVersion: text{Value: ownAPIVersion},
		Kind:       text{Value: string(kindPostgres)},
		Metadata:   postgresMetadata{Name: text{Value: d.Name}, Namespace: text{Value: d.Namespace}},
		Spec: postgresSection{
			Instances:       &d.Instances,
			Size:            quantityText(d.Size),
			StorageClass:    text{Value: d.StorageClass},
			Image:           text{Value: d.Image},
			Database:        text{Value: d.Database},
			Owner:           text{Value: d.Owner},
			CPU:             quantityText(d.CPU),
			Memory:          quantityText(d.Memory),
			OperatorVersion: text{Value: d.OperatorVersion},
		},
	}
}
