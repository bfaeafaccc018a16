-- One JSON array of sightings, for the wanted tables whose stamp is not the known one. A stamp is
-- made of the versions of catalog rows. Nothing here takes a lock, so no migration holds it up.
-- $1 oids, or 0 to go by name; $2 schemas; $3 names; $4 known stamps; $5 the publication.
WITH stamped AS MATERIALIZED (
  SELECT w.place, w.known, c.oid, family.oids AS family, listed.oid AS listing,
    COALESCE(listed.is_whole, false) AS is_published,
    COALESCE(named.oid <> COALESCE(NULLIF(w.oid, 0), named.oid), false) AS is_replaced,
    md5(concat_ws('/', named.oid, c.xmin, listed.oid, listed.is_whole, family.stamp,
      (SELECT string_agg(xmin::text, ',' ORDER BY attnum) FROM pg_attribute
        WHERE attrelid = c.oid AND attnum > 0),
      (SELECT string_agg(indexrelid || ':' || xmin, ',' ORDER BY indexrelid) FROM pg_index
        WHERE indrelid = c.oid))) AS stamp
  FROM unnest($1::oid[], $2::text[], $3::text[], $4::text[])
    WITH ORDINALITY w (oid, schema, name, known, place)
  CROSS JOIN LATERAL (
    SELECT (SELECT oid FROM pg_class WHERE relname = w.name::name AND relname::text = w.name
      AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = w.schema::name)) AS oid
    OFFSET 0) named
  LEFT JOIN LATERAL (
    SELECT oid, xmin FROM pg_class WHERE oid = COALESCE(NULLIF(w.oid, 0), named.oid)
    OFFSET 0) c ON true
  LEFT JOIN LATERAL (
    -- PostgreSQL 14 has no row filters or column lists, nor the columns for them.
    SELECT r.oid, p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate AND p.pubviaroot
      AND num_nonnulls(to_json(r) ->> 'prqual', to_json(r) ->> 'prattrs') = 0 AS is_whole
    FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid
    WHERE r.prrelid = c.oid AND p.pubname = $5::text::name
    OFFSET 0) listed ON true
  CROSS JOIN LATERAL (
    WITH RECURSIVE tree (oid) AS (
      SELECT c.oid UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = tree.oid)
    SELECT array_agg(oid) AS oids, string_agg(
      oid || ':' || (SELECT xmin FROM pg_class m WHERE m.oid = tree.oid), ',' ORDER BY oid) AS stamp
    FROM tree) family
)
SELECT COALESCE(json_agg(json_build_object(
  'place', s.place - 1, 'stamp', s.stamp, 'is_replaced', s.is_replaced, 'facts', (
    SELECT json_build_object(
      'oid', c.oid::int8,
      'name', json_build_object('database', n.nspname, 'table', c.relname),
      'sql', format('%I.%I', n.nspname, c.relname),
      'kind', c.relkind,
      'is_partition', c.relispartition,
      'is_owned', pg_has_role(c.relowner, 'USAGE'),
      'may_use_schema', COALESCE(has_schema_privilege(n.oid, 'USAGE'), false),
      'hides_rows', row_security_active(c.oid),
      'listing', s.listing::int8,
      'is_published', s.is_published,
      'last_number', c.relnatts,
      'has_deferrable_key', EXISTS (
        SELECT FROM pg_index WHERE indrelid = c.oid AND indisprimary AND NOT indimmediate),
      'must_not_be_full', current_setting('server_version_num')::int >= 180000 AND EXISTS (
        SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> '' AND NOT attisdropped),
      'attributes', (
        SELECT COALESCE(json_agg(json_build_object(
          'column', json_build_object(
            'number', a.attnum, 'name', a.attname, 'kind', ({kind}),
            'comment', COALESCE(col_description(c.oid, a.attnum), ''),
            'version', a.xmin::text::int8, 'is_generated', a.attgenerated <> ''),
          'may_read', COALESCE(has_column_privilege(c.oid, a.attnum, 'SELECT'), false),
          'missing', ARRAY(
            SELECT DISTINCT array_to_string(m.attmissingval, '') FROM pg_attribute m
            WHERE m.attrelid = ANY (s.family) AND m.attname = a.attname AND m.atthasmissing),
          'default', (
            SELECT pg_get_expr(adbin, 0) FROM pg_attrdef
            WHERE adrelid = c.oid AND adnum = a.attnum AND a.attgenerated = '')
        ) ORDER BY a.attnum), '[]')
        FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
      'members', (
        SELECT json_agg(json_build_object(
          'oid', m.oid::int8,
          'sql', (SELECT format('%I.%I', nspname, m.relname) FROM pg_namespace
            WHERE oid = m.relnamespace),
          'file', m.relfilenode::int8,
          'is_logged', m.relpersistence = 'p' AND m.relkind <> 'f',
          'identity', m.relreplident,
          'key_index', i.indexrelid::int8,
          'has_primary_key', COALESCE(i.indisprimary, false),
          'key', ARRAY(
            SELECT attname FROM pg_attribute
            WHERE attrelid = m.oid AND attnum = ANY ((i.indkey::int2[])[0:i.indnkeyatts - 1])
            ORDER BY attname),
          -- ATTACH updates each column's row, so none is left as old as those of the system columns.
          'was_born_a_partition', EXISTS (
            SELECT FROM pg_attribute own JOIN pg_attribute ctid ON ctid.attrelid = own.attrelid
            WHERE own.attrelid = m.oid AND own.attnum > 0 AND own.attinhcount > 0
              AND ctid.attnum = -1 AND own.xmin = ctid.xmin AND own.cmin = ctid.cmin)
        ) ORDER BY m.oid <> c.oid, m.oid)
        FROM pg_class m LEFT JOIN pg_index i ON i.indrelid = m.oid AND i.indimmediate
          AND i.indisvalid
          AND CASE m.relreplident WHEN 'i' THEN i.indisreplident ELSE i.indisprimary END
        WHERE m.oid = ANY (s.family) AND (m.oid = c.oid OR m.relkind <> 'p')))
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.oid = s.oid)
)), '[]')::text
FROM stamped s WHERE s.stamp <> s.known
