-- The parts of a new Supabase database that migrations and queries commonly name. Only names and types matter here.
CREATE SCHEMA auth;
CREATE SCHEMA extensions;
CREATE SCHEMA storage;
GRANT USAGE ON SCHEMA auth, extensions, storage TO PUBLIC;
CREATE EXTENSION pgcrypto SCHEMA extensions;
CREATE EXTENSION "uuid-ossp" SCHEMA extensions;
ALTER ROLE ALL SET search_path = "$user", public, extensions;

CREATE TABLE auth.users (
  instance_id uuid, id uuid PRIMARY KEY, aud text, role text, email text, encrypted_password text,
  email_confirmed_at timestamptz, invited_at timestamptz, confirmation_token text, confirmation_sent_at timestamptz,
  recovery_token text, recovery_sent_at timestamptz, email_change_token_new text, email_change text,
  email_change_sent_at timestamptz, last_sign_in_at timestamptz, raw_app_meta_data jsonb, raw_user_meta_data jsonb,
  is_super_admin boolean, created_at timestamptz, updated_at timestamptz, phone text, phone_confirmed_at timestamptz,
  phone_change text, phone_change_token text, phone_change_sent_at timestamptz, confirmed_at timestamptz,
  email_change_token_current text, email_change_confirm_status smallint, banned_until timestamptz,
  reauthentication_token text, reauthentication_sent_at timestamptz, is_sso_user boolean, deleted_at timestamptz,
  is_anonymous boolean
);
CREATE TABLE storage.buckets (
  id text PRIMARY KEY, name text, owner uuid, created_at timestamptz, updated_at timestamptz, public boolean,
  avif_autodetection boolean, file_size_limit bigint, allowed_mime_types text[], owner_id text
);
CREATE TABLE storage.objects (
  id uuid PRIMARY KEY, bucket_id text, name text, owner uuid, created_at timestamptz, updated_at timestamptz,
  last_accessed_at timestamptz, metadata jsonb, path_tokens text[], version text, owner_id text, user_metadata jsonb
);

CREATE FUNCTION auth.uid() RETURNS uuid RETURN NULL;
CREATE FUNCTION auth.role() RETURNS text RETURN NULL;
CREATE FUNCTION auth.email() RETURNS text RETURN NULL;
CREATE FUNCTION auth.jwt() RETURNS jsonb RETURN NULL;
CREATE FUNCTION storage.foldername(name text) RETURNS text[] RETURN NULL;
CREATE FUNCTION storage.filename(name text) RETURNS text RETURN NULL;
CREATE FUNCTION storage.extension(name text) RETURNS text RETURN NULL;
