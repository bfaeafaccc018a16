use super::*;
use crate::source::TlsMode::*;

#[test]
fn secrets_are_split_from_the_address() {
    for (url, address, password) in [
        ("mysql://etl:c%40n%3A%2F%231@db/shop-db", "mysql://etl@db:3306/shop-db", "c@n:/#1"),
        ("postgresql://etl:a+b@db/bi?connect_timeout=5", "postgres://etl@db:5432/bi", "a+b"),
        ("mysql+pymysql://etl:pw@db/shop?tls=false", "mysql://etl@db:3306/shop", "pw"),
        ("postgres://db:6432/bi?user=etl&password=a+b", "postgres://etl@db:6432/bi", "a+b"),
        ("jdbc:postgresql://db/bi?user=etl&password=a+b", "postgres://etl@db:5432/bi", "a b"),
        (
            "jdbc:mysql://db/shop?user=etl&autoReconnect=true&zeroDateTimeBehavior=convertToNull\
             &rewriteBatchedStatements=true&tinyInt1isBit=false&serverTimezone=GMT%2B8",
            "mysql://etl@db:3306/shop",
            "",
        ),
        ("https://me:pw@files.example/logs?sig=a%2Fb", "https://files.example/logs", "pw"),
        ("s3://id:a%2Fb@lake/raw/2027/", "s3://lake/raw/2027", "a/b"),
        ("s3://id:k@lake?endpoint=http://store:9000", "s3://lake/ at http://store:9000", "k"),
        (
            "s3://lake?endpoint_override=store:9000&allow_http=true&force_path_style=true\
             &aws_access_key_id=id&secret_access_key=a+b/c",
            "s3://lake/ at http://store:9000",
            "a+b/c",
        ),
        ("s3://lake?endpoint_url=store.example", "s3://lake/ at https://store.example", ""),
        ("oss://id:k@lake?region=cn-x", "s3://lake/ at https://oss-cn-x.aliyuncs.com", "k"),
        ("oss://id:k@lake.oss.example/raw", "s3://lake/raw at https://oss.example", "k"),
    ] {
        let (connection, secrets) = from_url(url).unwrap();
        assert_eq!((&*connection.to_string(), secrets.password.expose()), (address, password));
    }
    assert_eq!(from_url("https://files.example?sig=a%2Fb").unwrap().1.query.expose(), "sig=a%2Fb");
}

#[test]
fn tls_is_as_strict_as_the_driver_would_have_it() {
    for (scheme, options, mode) in [
        ("postgres", "", Preferred),
        ("postgres", "sslmode=disable", Disabled),
        ("postgres", "sslmode=allow", Preferred),
        ("postgres", "sslmode=require", Required),
        ("postgres", "sslmode=verify-ca", VerifyCa),
        ("postgres", "sslmode=verify-full", VerifyIdentity),
        ("postgres", "ssl=true", Required),
        ("jdbc:postgresql", "ssl=true", VerifyIdentity),
        ("jdbc:postgresql", "ssl&sslfactory=org.postgresql.ssl.NonValidatingFactory", Required),
        ("mysql", "ssl-mode=DISABLED", Disabled),
        ("jdbc:mysql", "useSSL=false", Disabled),
        ("jdbc:mysql", "useSSL=true&verifyServerCertificate=true", VerifyCa),
        ("jdbc:mysql", "sslMode=VERIFY_IDENTITY&useSSL=false", VerifyIdentity),
    ] {
        let url = DatabaseUrl::read(&format!("{scheme}://db/shop?{options}")).unwrap();
        assert_eq!(url.server.tls, mode, "{scheme} {options}");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    for (url, cause) in [
        ("postgres://etl@db/bi?currentSchema=sales", "currentSchema"),
        ("postgres://etl@db/bi?sslrootcert=ca.pem", "`sslrootcert`"),
        ("postgres://etl@db/bi?sslmode=maybe", "`sslmode`"),
        ("mysql://etl@db/shop?useSSL=ture", "`useSSL`"),
        ("mysql://etl@db/shop?sessionVariables=a=1", "`session`"),
        ("s3://lake?session_token=t", "`session_token`"),
        ("s3://lake?endpoint=http://store&allow_http=false", "plain HTTP"),
        ("oss://id:key@lake", "region or endpoint"),
        ("ftp://files/a", "`ftp:`"),
    ] {
        let refusal = from_url(url).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{url}: {refusal}");
    }
}

#[test]
fn a_refusal_never_repeats_the_password() {
    for url in [
        "mysql://etl:c@nary:/#1@db.example/shop",
        "mysql://etl:c@nary/x@db.example/shop",
        "mysql://etl:123?nary@db.example/shop",
        "mysql://etl:123?nary=1@db.example/shop",
        "postgres://db.example/shop?user=etl&password=ca&nary",
        "https://etl:123/nary@files.example/",
        "mysql://etl:nary@db.example/",
        "s3://id:ca/nary@lake",
        "s3://lake?secret_key=ca&nary=1",
        "file:///nary",
    ] {
        assert!(!from_url(url).unwrap_err().to_string().contains("nary"), "{url}");
    }
}
