select {{ source('shop', 'regions') }}.name from {{ source('shop', 'regions') }}
