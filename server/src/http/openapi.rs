//! The OpenAPI document, made from the endpoints' declarations.

use headrace_api::{
    Env, Problem,
    access::Access,
    endpoint::{Components, Declaration, Method, Transfer, placeholders},
    words::either,
};
use utoipa::{
    PartialSchema, ToSchema,
    openapi::{
        ComponentsBuilder, Content, HttpMethod, InfoBuilder, OpenApi, OpenApiBuilder, Paths, Ref,
        RefOr, Required, ResponseBuilder, Schema,
        path::{Operation, OperationBuilder, ParameterBuilder, ParameterIn},
        request_body::RequestBodyBuilder,
        security::{Http, HttpAuthScheme, SecurityRequirement, SecurityScheme},
    },
};

const JSON: &str = "application/json";
const TOKEN: &str = "token";
const INTRODUCTION: &str = "Send an API token as `Authorization: Bearer …`. With \
    `Accept: text/event-stream`, a GET sends its response as a server-sent event, and again \
    whenever it changes.";

pub fn document() -> OpenApi {
    let mut schemas = vec![(Problem::name().into(), Problem::schema())];
    Problem::schemas(&mut schemas);
    let mut paths = Paths::new();
    for endpoint in headrace_api::endpoints() {
        let method = match endpoint.method {
            Method::Get => HttpMethod::Get,
            Method::Post => HttpMethod::Post,
            Method::Put => HttpMethod::Put,
            Method::Delete => HttpMethod::Delete,
        };
        paths.add_path_operation(endpoint.path, vec![method], operation(&endpoint, &mut schemas));
    }
    let info = InfoBuilder::new()
        .title("Headrace")
        .version(env!("CARGO_PKG_VERSION"))
        .description(Some(INTRODUCTION));
    let components = ComponentsBuilder::new()
        .schemas_from_iter(schemas)
        .security_scheme(TOKEN, SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    OpenApiBuilder::new().info(info).paths(paths).components(Some(components.build())).build()
}

fn operation(endpoint: &Declaration, schemas: &mut Components) -> Operation {
    let reply = |description: &str, media: &str, schema: RefOr<Schema>| {
        ResponseBuilder::new().description(description).content(media, Content::new(Some(schema)))
    };
    let media = if endpoint.transfer == Transfer::Download { "text/csv" } else { JSON };
    let mut operation = OperationBuilder::new()
        .operation_id(Some(endpoint.name))
        .tags(endpoint.module.rsplit("::").next().map(|subject| [subject]))
        .summary(Some(endpoint.description.trim()))
        .description(Some(format!("Who may call it: {}.", audience(endpoint.access))))
        .response("200", reply("Success", media, (endpoint.response_schema)(schemas)))
        .response("default", reply("Failure", JSON, Ref::from_schema_name(Problem::name()).into()));
    if endpoint.access != Access::Anyone {
        operation = operation.security(SecurityRequirement::new(TOKEN, [] as [&str; 0]));
    }
    let RefOr::T(Schema::Object(mut request)) = (endpoint.request_schema)(schemas) else {
        unreachable!("requests are structs")
    };
    for (name, schema) in std::mem::take(&mut request.properties) {
        let place = match placeholders(endpoint.path).any(|placeholder| placeholder == name) {
            true => ParameterIn::Path,
            false if !endpoint.method.has_body() => ParameterIn::Query,
            false => {
                request.properties.insert(name, schema);
                continue;
            }
        };
        let required =
            if request.required.contains(&name) { Required::True } else { Required::False };
        request.required.retain(|field| *field != name);
        operation = operation.parameter(
            ParameterBuilder::new()
                .name(name)
                .parameter_in(place)
                .required(required)
                .schema(Some(schema)),
        );
    }
    let (media, content) = match endpoint.transfer {
        Transfer::Upload => ("application/octet-stream", Content::default()),
        _ if request.properties.is_empty() => return operation.build(),
        _ => (JSON, Content::new(Some(request))),
    };
    let body = RequestBodyBuilder::new().required(Some(Required::True)).content(media, content);
    operation.request_body(Some(body.build())).build()
}

fn audience(access: Access) -> String {
    match access {
        Access::Anyone => "anyone".into(),
        Access::SignedIn => "any user".into(),
        Access::InstallationAdmin => "an admin of the installation".into(),
        Access::Member(permission) => either(permission.roles()),
        Access::ByEnv(activity) => {
            let roles = |env: Env| {
                format!("{} in {}", either(activity.permission(env).roles()), env.label())
            };
            format!("{}; {}", roles(Env::Dev), roles(Env::Prod))
        }
        Access::GroupToken | Access::Worker | Access::Lease => {
            "only workers and runners of the server's version; this is not a stable interface"
                .into()
        }
    }
}
