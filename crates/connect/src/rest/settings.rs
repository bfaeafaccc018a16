//! What users say about an API, and about one of its lists.

use headrace_api::Secret;

use crate::connector::{choices, config};

choices! {
    Login {
        Nobody = "none" as "None",
        Token = "token" as "A token or an API key",
        Basic = "basic" as "A user and a password",
        OAuth2 = "oauth2" as "OAuth2 client credentials",
    }
}

choices! {
    ClientLogin { Header = "header" as "In a header", Form = "form" as "In the form" }
}

config! {
    Address {
        /// Each job adds its path to it.
        #[form("Base URL", required, example("https://api.example.com/v1"))]
        base_url: String,
        #[form("Login")]
        login: Login,
        #[form("Token", required, when("login", &["token"]))]
        token: Secret,
        /// Unless set, the token is sent as `Authorization: Bearer`.
        #[form("Token's header", example("X-API-Key"), when("login", &["token"]))]
        token_header: String,
        /// Kept as a secret, since many APIs take a key here.
        #[form("User", required, when("login", &["basic"]))]
        user: Secret,
        #[form("Password", when("login", &["basic"]))]
        password: Secret,
        #[form("Token URL", required, example("https://login.example.com/oauth/token"), when("login", &["oauth2"]))]
        token_url: String,
        #[form("Client ID", required, when("login", &["oauth2"]))]
        client_id: String,
        #[form("Client secret", required, when("login", &["oauth2"]))]
        client_secret: Secret,
        /// With spaces between several.
        #[form("Scope", when("login", &["oauth2"]))]
        scope: String,
        #[form("Audience", advanced, when("login", &["oauth2"]))]
        audience: String,
        /// Where the token URL takes the client's ID and secret.
        #[form("Client login", advanced, when("login", &["oauth2"]))]
        client_login: ClientLogin,
        /// The connection test asks for it, to try the login.
        #[form("Path to test", example("/me"))]
        test_path: String,
        /// Sent with each request: `Name: value` on each line.
        #[form("Headers", advanced, multiline)]
        headers: Secret,
        /// Added to each request, such as `api_key=…`.
        #[form("Query string", advanced)]
        query: Secret,
    }
}

choices! {
    Paging {
        Link = "link" as "A link to the next page, if there is one",
        Page = "page" as "Page numbers",
        Offset = "offset" as "An offset",
        Cursor = "cursor" as "A cursor",
        Single = "none" as "Just one request",
    }
}

config! {
    Reading {
        /// Where a reply has them, such as `data.items`. `$` is the whole reply. Unless set, its
        /// one list of objects.
        #[form("Path to the records")]
        records: String,
        #[form("Paging")]
        paging: Paging,
        /// Unless set, the `Link` header, or a usual key such as `next`.
        #[form("Path to the link", example("paging.next"), when("paging", &["link"]))]
        link: String,
        /// Where a reply has the next one. `data.-1.id` is the last record's id, and
        /// `header:X-Next` a header.
        #[form("Path to the cursor", required, example("meta.next_cursor"), when("paging", &["cursor"]))]
        cursor: String,
        /// What the query string calls it. Unless set, `page`, `offset` or `cursor`.
        #[form("Parameter", when("paging", &["page", "offset", "cursor"]))]
        parameter: String,
        #[form("First page", when("paging", &["page"]))]
        first_page: u32 = 1,
        #[form("First offset", advanced, when("paging", &["offset"]))]
        first_offset: u32,
        /// Unless set, the API's own.
        #[form("Records on a page")]
        page_size: Option<u32>,
        #[form("Parameter for that", example("per_page"))]
        size_parameter: String = String::from("limit"),
        /// Fails if the API announces more records than it gives, or its pages overlap.
        #[form("Compare with the API's total", advanced)]
        check_total: bool = true,
    }
}

impl Reading {
    pub fn parameter(&self) -> &str {
        match self.paging {
            _ if !self.parameter.is_empty() => &self.parameter,
            Paging::Offset => "offset",
            Paging::Cursor => "cursor",
            _ => "page",
        }
    }
}
