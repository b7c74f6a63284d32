package layout

// This keeps genproto in go.mod, at a version that has split off the packages that gRPC and
// OpenTelemetry import. The Nacos SDK asks for an older one, which makes those imports ambiguous.
import _ "google.golang.org/genproto/protobuf/field_mask"
