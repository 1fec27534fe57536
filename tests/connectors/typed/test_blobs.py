from airflow_metapipe.storage import open_storage


def test_a_blob_is_stored_and_its_reference_is_passed_on(any_repo, tmp_path, monkeypatch):
    monkeypatch.setenv("AIRFLOW__METAPIPE__STORAGE_URL", str(tmp_path / "storage"))
    columns = [{"name": "body", "type": "blob"}]
    any_repo.csv("shop.notes", "id,body\n1,héllo\n2,\n", columns=columns, strategy="merge", key="id")
    any_repo.model("mart.notes", "select * from shop.notes", columns=columns).build()
    any_repo.write({"integrations/shop/notes.csv": "id,body\n3,bye\n"}).build()
    rows = any_repo.rows("mart.notes")
    assert rows == any_repo.rows("shop.notes")
    assert [body and open_storage().get_blob(body) for _, body in rows] == ["héllo".encode(), None, b"bye"]
    assert len(list(tmp_path.glob("storage/blobs/*/*"))) == 2
